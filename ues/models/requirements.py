"""What a task and an agent role require of a model: capabilities, and a tier."""

from dataclasses import dataclass
from typing import Literal, get_args

from ues.models.subjects import TAG, bundled_labels
from ues.models.wording import Topic, Vocabulary, Words

Tier = Literal["light", "standard", "heavy"]
TIERS: tuple[Tier, ...] = get_args(Tier)
ROLE_TIERS: dict[str, Tier] = {
    "architect": "heavy",
    "plan-checker": "heavy",
    "critic": "heavy",
    "integration-verifier": "heavy",
    "merge-arbiter": "heavy",
    "codebase-mapper": "standard",
    "executor": "standard",
    "debugger": "standard",
    "researcher": "standard",
    "reviewer": "standard",
    "verifier": "standard",
    "visual-verifier": "standard",
}
"""The tier at which each role starts."""

Capability = Literal[
    "coding", "reasoning", "toolCalling", "vision", "browser", "filesystem", "longContext"
]
CAPABILITIES: tuple[Capability, ...] = get_args(Capability)
ALWAYS_NEEDED: frozenset[Capability] = frozenset({"coding", "toolCalling", "filesystem"})

_VISION = Topic(
    """screenshot+, screen shot+, visually, pixel+, figma, mockup+, mock up|ups, wireframe+,
    reference|attached|this|these image+|picture+|photo+|diagram+, look+ at the image+|picture+,
    ảnh chụp, ảnh mẫu, hình ảnh, giống ảnh""",
    ambiguous="""visual+, fidelity|regression+|diff+|glitch+|bug+|design|spec|layout|style+|polish,
    check+|verify|verification|compare|match|test+|qa|review""",
)
_BROWSER = Vocabulary(
    """playwright, puppeteer, selenium, cypress, chromium, e2e, webpage+, web page+, trình duyệt,
    the|a|real|headless|web|cross|every|all browser+,
    browser test+|qa|flow+|automation|console|security|check+|verification"""
)
_REASONING = Vocabulary(
    """architecture+, architect+, root cause, debug+, diagnose+, investigate+, trade off|offs,
    tradeoff+, security, migration+, refactor+, concurrency, race condition+, deadlock+,
    algorithm+, reasoning, kiến trúc, nguyên nhân, gỡ lỗi, bảo mật"""
)
WHOLE_REPOSITORY = Vocabulary(
    """whole|entire|full repo|repository|codebase|project|monorepo, whole|entire code base,
    across the repo|repository|codebase|monorepo, repo|repository|codebase|project wide,
    large|major|big|massive refactor+|rewrite, large scale, long running|horizon|context,
    toàn bộ repo|repository|codebase, toàn bộ dự án"""
)
_WORDED: dict[Capability, Vocabulary | Topic] = {
    "reasoning": _REASONING,
    "vision": _VISION,
    "browser": _BROWSER,
    "longContext": WHOLE_REPOSITORY,
}


@dataclass(frozen=True)
class RequirementsReport:
    required: dict[Capability, bool]
    tags: tuple[str, ...]
    schema_version: int = 1


@dataclass(frozen=True)
class Requirements:
    required: frozenset[Capability] = ALWAYS_NEEDED
    text: str = ""

    @property
    def tags(self) -> tuple[str, ...]:
        """Computed on demand, since it reads the bundled skills."""
        perceiving = (name for name in ("vision", "browser") if name in self.required)
        return (*perceiving, *bundled_labels(TAG, self.text))

    def report(self) -> RequirementsReport:
        return RequirementsReport({name: name in self.required for name in CAPABILITIES}, self.tags)


def infer_requirements(text: str) -> Requirements:
    """What a model must be able to do for the task, judged from its wording."""
    words = Words(text)
    worded = {name for name, vocabulary in _WORDED.items() if vocabulary.occurs_in(words)}
    return Requirements(ALWAYS_NEEDED | worded, text)
