"""Matching by shared words and by meaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ues.routing import lexical
from ues.routing.embeddings import Embedder, Vectors
from ues.routing.lexical import LexicalMatcher, RawScores, Rule
from ues.routing.related_words import RelatedWords
from ues.routing.word_index import Weights
from ues.skills.hosts import HostName
from ues.skills.skill import Skill

# Models differ in how alike they find unrelated texts. These give each model's zero.
_UNRELATED = (
    "The soup needs a little more salt.",
    "Our train leaves at seven tomorrow.",
    "Whales migrate along the coast in spring.",
    "She signed the lease for the apartment.",
    "The goalkeeper injured his left knee.",
    "Copper conducts heat better than steel.",
)
# To a model that does not know a language, all texts in it are alike, and so like its sample here.
_OTHER_LANGUAGES = (
    "Ich möchte, dass du mir bitte eine Suppe für die Gäste zubereitest und den Tisch deckst.",
    "Peux-tu préparer une soupe pour les invités et mettre la table dans le jardin ?",
    "Por favor, prepara una sopa para los invitados y pon la mesa en el jardín.",
    "Por favor, faça uma sopa para os convidados e não se esqueça da decoração do jardim.",
    "Per favore, prepara una zuppa per gli ospiti e apparecchia la tavola del giardino.",
    "Пожалуйста, приготовь суп для гостей и накрой стол в саду.",
    "请为客人做一锅汤，然后在花园里把桌子摆好。",
    "お客さんのためにスープを作って、庭にテーブルを用意してください。",
    "손님을 위해 수프를 만들고 정원에 식탁을 차려 주세요.",
    "من فضلك حضّر الحساء للضيوف وجهّز المائدة في الحديقة.",
    "कृपया मेहमानों के लिए सूप बनाइए और बगीचे में मेज़ लगाइए।",
)
_SAME_LANGUAGE = 0.3
# Above this similarity it counts more steeply, so that a close paraphrase needs no shared word.
_PARAPHRASE, _PARAPHRASE_GAIN = 0.55, 5


@dataclass(frozen=True)
class Meaning:
    sentences: float = 2.5
    """The weight of the similarity between the prompt and the description."""
    related_words: float = 0.6
    """The most that a word can count, as a share of the description's word that it resembles."""
    words_alone: float = 1.45
    """Shared words count this much more where they must fire a skill with no help."""


RULE = Rule(threshold=3.5, margin=0.76)
MEANING = Meaning()


class SemanticMatcher(LexicalMatcher):
    def __init__(
        self,
        skills: Sequence[Skill],
        host: HostName,
        embedder: Embedder,
        rule: Rule = RULE,
        weights: Weights = lexical.WEIGHTS,
        meaning: Meaning = MEANING,
    ) -> None:
        super().__init__(skills, host, rule, weights)
        self._embedder = embedder
        self._meaning = meaning
        unrelated = embedder.embed(_UNRELATED)
        self._zero = float((unrelated @ unrelated.T)[np.triu_indices(len(unrelated), 1)].mean())
        self._languages = embedder.embed(_OTHER_LANGUAGES)
        # The mean of a description's sentences: none is cut off, and none refuses anything.
        texts = [
            part.wanted or [skill.name] for skill, part in zip(skills, self._parts, strict=True)
        ]
        sentences = embedder.embed([sentence for text in texts for sentence in text])
        sums = np.add.reduceat(sentences, np.cumsum([0, *map(len, texts[:-1])]))
        self._skills = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        described = [*(skill.name for skill in skills), *chain.from_iterable(texts)]
        self._related = RelatedWords(self._index, len(skills), described, embedder, _UNRELATED)

    def raw_scores(self, prompts: Sequence[str]) -> RawScores:
        hits = self._index.hits(prompts)
        by_words = hits.totals()
        vectors = self._embedder.embed(prompts)
        foreign = self._similarity(vectors, self._languages).max(axis=1) > _SAME_LANGUAGE
        read = [row for row, prompt in enumerate(prompts) if prompt.strip() and not foreign[row]]
        similarity = self._similarity(vectors[read], self._skills)
        similarity += _PARAPHRASE_GAIN * np.maximum(similarity - _PARAPHRASE, 0)
        totals = by_words * self._meaning.words_alone
        totals[read] = (
            by_words[read]
            + self._meaning.sentences * similarity
            + self._meaning.related_words * self._related.totals([prompts[row] for row in read])
        )
        own = by_words - hits.shared_with(totals.argmax(axis=1))
        return RawScores(totals, totals - own * self._meaning.words_alone, hits)

    def _similarity(self, left: Vectors, right: Vectors) -> Vectors:
        return np.maximum((left @ right.T - self._zero) / (1 - self._zero), 0)
