"""Matching by shared words and by meaning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ues.routing import lexical
from ues.routing.embeddings import Embedder, Vectors
from ues.routing.lexical import LexicalMatcher, Rule
from ues.routing.word_index import Floats, Hits, Weights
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


@dataclass(frozen=True)
class Meaning:
    """A skill's evidence grows by `weight * similarity ** power`."""

    weight: float = 6.0
    power: float = 2.0


RULE = Rule(threshold=3.2, margin=0.65)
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

    def _totals(self, prompts: Sequence[str], hits: Hits) -> Floats:
        vectors = self._embedder.embed(prompts)
        evidence = hits.totals()
        unread = self._similarity(vectors, self._languages).max(axis=1) > _SAME_LANGUAGE
        unread |= [not prompt.strip() for prompt in prompts]
        # Words alone must then do what they do in the lexical router.
        evidence[unread] *= self._rule.threshold / lexical.RULE.threshold
        similarity = self._similarity(vectors[~unread], self._skills)
        evidence[~unread] += self._meaning.weight * similarity**self._meaning.power
        return evidence

    def _similarity(self, left: Vectors, right: Vectors) -> Vectors:
        return np.maximum((left @ right.T - self._zero) / (1 - self._zero), 0)
