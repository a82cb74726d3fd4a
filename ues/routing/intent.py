"""The classes of software task that a prompt belongs to. Skills declare which call for them."""

from ues.models.wording import Words
from ues.routing import intent_words as wording
from ues.routing.task_policy import LONG_TEXT, task_policy

NON_TRIVIAL_LENGTH = 220
UNMATCHED = "unmatched"
"""The prompt is about code, and no skill fired for it."""

CLASSES = (
    *wording.ACTIONS,
    "verify",
    "non-trivial",
    "high-risk",
    "long-horizon",
    "fan-out",
    *wording.DOMAINS,
    UNMATCHED,
)


def task_classes(prompt: str, *, matched: bool) -> frozenset[str]:
    """None for "fix my bike": a prompt must have `matched` a skill, or else speak of software."""
    policy = task_policy(prompt)
    everything = Words(prompt)
    words = wording.OTHER_SENSES.removed_from(everything)
    actions = {name for name, vocabulary in wording.ACTIONS.items() if vocabulary.occurs_in(words)}
    risky = policy.risk == "high" or wording.RISKY.occurs_in(words)
    long_wording = "long-horizon-wording" in policy.reasons or wording.MANY_FILES.occurs_in(words)
    if not (matched or policy.domains or wording.CODE.occurs_in(everything)):
        return frozenset()
    holds = {
        "verify": wording.VERIFYING.occurs_in(everything),
        "non-trivial": bool(actions) or risky or len(prompt) > NON_TRIVIAL_LENGTH,
        "high-risk": risky,
        "long-horizon": long_wording or len(prompt) > LONG_TEXT,
        "fan-out": wording.FAN_OUT.occurs_in(words),
        UNMATCHED: not matched,
    }
    return frozenset({*actions, *policy.domains, *(name for name in holds if holds[name])})
