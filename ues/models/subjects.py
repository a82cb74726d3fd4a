"""The subjects that skills declare under `metadata`, and which of them a text is about."""

from functools import cache

from ues.errors import InputError
from ues.models.wording import Topic, Words
from ues.skills.skill import Skill

KEYWORDS = "ues-keywords"
AMBIGUOUS_WORDS = "ues-ambiguous-words"
REPLACES = "ues-replaces"
DOMAIN = "ues-domain"
TAG = "ues-tag"


def declared_text(skill: Skill, key: str) -> str:
    """The comma-separated value of a key, which authors may also write as a YAML list."""
    value = skill.metadata.get(key) or []
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, str) for entry in entries):
        cause = f"should be comma-separated text, not {value!r:.60}"
        raise InputError(skill.file, cause, place=f"metadata.{key}")
    return ",".join(entries)


def declared_names(skill: Skill, key: str) -> list[str]:
    return declared_text(skill, key).replace(",", " ").lower().split()


def declared_topic(skill: Skill, *more_keywords: str) -> Topic:
    keywords = ",".join([declared_text(skill, KEYWORDS), *more_keywords])
    return Topic(keywords, declared_text(skill, AMBIGUOUS_WORDS), inflect=True)


def bundled_labels(key: str, text: str) -> tuple[str, ...]:
    """The values of `key` in the bundled skills whose subject the text is about."""
    words = Words(text)
    found = [skill for skill, topic in _bundled_topics() if topic.occurs_in(words)]
    replaced = {name for skill in found for name in declared_names(skill, REPLACES)}
    kept = (skill for skill in found if skill.name not in replaced)
    return tuple(label for skill in kept for label in declared_names(skill, key))


@cache
def _bundled_topics() -> list[tuple[Skill, Topic]]:
    from ues.skills.catalog import Catalog

    return [(skill, declared_topic(skill)) for skill in Catalog.bundled().skills]
