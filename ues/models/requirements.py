"""What a model must be able to do for a task, told from the task's wording."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from ues.models.wording import Vocabulary, Words

Capability = Literal[
    "coding", "reasoning", "toolCalling", "vision", "browser", "filesystem", "longContext"
]
CAPABILITIES: tuple[Capability, ...] = get_args(Capability)
ALWAYS_NEEDED: frozenset[Capability] = frozenset({"coding", "toolCalling", "filesystem"})

_OTHER_SENSES = Vocabulary(
    """visual studio|basic, docker|container|base|disk|oci image+, file|database browser+,
    memory|struct|folder|directory|package|project|repo|repository layout"""
)
VISION = Vocabulary(
    """screenshot+, screen shot+, visual, visually, pixel+, figma, mockup+, mock up|ups, wireframe+,
    reference|attached|this|these image+|picture+|photo+|diagram+, look+ at the image+|picture+,
    ảnh chụp, ảnh mẫu, hình ảnh, giống ảnh"""
)
BROWSER = Vocabulary(
    """browser+, playwright, puppeteer, selenium, cypress, chromium, e2e, webpage+, web page+,
    trình duyệt"""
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
_TAGS = {
    "vision": VISION,
    "browser": BROWSER,
    "design-source": Vocabulary("figma, penpot, design source+|token+|file+"),
    "responsive": Vocabulary("responsive, viewport+, media query+, mobile|tablet layout+"),
    "component-visual-testing": Vocabulary(
        "storybook, chromatic, visual regression+, component screenshot+|snapshot+"
    ),
    "browser-security": Vocabulary(
        "prompt injection+, browser security, untrusted|hostile webpage+|page+|site+|website+|web"
    ),
}
_WORDED: dict[Capability, Vocabulary] = {
    "reasoning": _REASONING,
    "vision": VISION,
    "browser": BROWSER,
    "longContext": WHOLE_REPOSITORY,
}


@dataclass(frozen=True)
class Requirements:
    required: frozenset[Capability] = ALWAYS_NEEDED
    tags: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "schemaVersion": 1,
            "required": {name: name in self.required for name in CAPABILITIES},
            "tags": list(self.tags),
        }


def infer_requirements(text: str) -> Requirements:
    words = _OTHER_SENSES.removed_from(Words(text))
    worded = {name for name, vocabulary in _WORDED.items() if vocabulary.occurs_in(words)}
    tags = tuple(tag for tag, vocabulary in _TAGS.items() if vocabulary.occurs_in(words))
    return Requirements(ALWAYS_NEEDED | worded, tags)
