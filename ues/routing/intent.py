"""The classes of software task that a prompt belongs to. Skills declare which call for them."""

from ues.models.requirements import WHOLE_REPOSITORY
from ues.models.wording import Vocabulary, Words
from ues.routing import intent_words as wording
from ues.routing.task_policy import LONG_TEXT, task_policy

NON_TRIVIAL_LENGTH = 220
UNMATCHED = "unmatched"
"""The prompt is about code, and no skill fired for it."""

_LONG_WORDING = (WHOLE_REPOSITORY, wording.LONG_WORK, wording.MANY_FILES)

CLASSES = (
    *wording.ACTIONS,
    "verify",
    "non-trivial",
    "high-risk",
    "long-horizon",
    "migration",
    "fan-out",
    *wording.DOMAINS,
    *wording.CONCERNS,
    UNMATCHED,
)


def task_classes(prompt: str, *, matched: bool) -> frozenset[str]:
    """None for "fix my bike": a prompt must have `matched` a skill, or else speak of software."""
    policy = task_policy(prompt)
    everything = Words(prompt)
    words = wording.OTHER_SENSES.removed_from(everything)
    actions = _occurring(wording.ACTIONS, words)
    risky = policy.risk == "high" or wording.RISKY.occurs_in(words)
    long_wording = any(each.occurs_in(words) for each in _LONG_WORDING)
    subjects = {*policy.domains, *_occurring(wording.CONCERNS, words)}
    if not (matched or wording.CODE.occurs_in(everything) or (actions and (subjects or risky))):
        return frozenset()
    holds = {
        "verify": wording.VERIFYING.occurs_in(everything),
        "non-trivial": bool(actions) or risky or len(prompt) > NON_TRIVIAL_LENGTH,
        "high-risk": risky,
        "long-horizon": long_wording or len(prompt) > LONG_TEXT,
        "migration": wording.MIGRATION.occurs_in(words),
        "fan-out": wording.FAN_OUT.occurs_in(words),
        UNMATCHED: not matched,
    }
    return frozenset({*actions, *subjects, *(name for name in holds if holds[name])})


def _occurring(vocabularies: dict[str, Vocabulary], words: Words) -> set[str]:
    return {name for name, vocabulary in vocabularies.items() if vocabulary.occurs_in(words)}
