"""What a whole run sent, and the summary's three ratios."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ues.context.sections import Section
from ues.measures import estimated_tokens


@dataclass
class Telemetry:
    """Tokens are estimated from characters. A ratio with nothing to measure is None."""

    request_chars: list[int] = field(default_factory=list)
    output_chars: int = 0
    section_chars: dict[str, int] = field(default_factory=dict)
    cacheable_chars: int = 0
    stable_chars: int = 0
    repeated_stable_chars: int = 0
    evidence_items: int = 0
    reused_items: int = 0
    tool_calls: int = 0
    fetches: int = 0
    deduplicated: int = 0
    compactions: int = 0
    expansions: int = 0
    last_request: list[str] = field(default_factory=list)
    """The hashes of its sections."""

    def count_request(self, stable: Sequence[Section], dynamic: Sequence[Section]) -> None:
        sections = [*stable, *dynamic]
        sizes = [len(section.text) for section in sections]
        hashes = [section.sha256 for section in sections]
        unchanged = 0 if self.request_chars else len(stable)
        for before, now in zip(self.last_request, hashes, strict=False):
            if before != now:
                break
            unchanged += 1
        self.request_chars.append(sum(sizes))
        self.cacheable_chars += sum(sizes[:unchanged])
        self.stable_chars += sum(sizes[: len(stable)])
        self.repeated_stable_chars += sum(sizes[unchanged : len(stable)])
        self.last_request = hashes
        for section, size in zip(sections, sizes, strict=True):
            self.section_chars[section.name] = self.section_chars.get(section.name, 0) + size

    def count_evidence(self, items: int, reused: int) -> None:
        self.evidence_items += items
        self.reused_items += reused

    @property
    def initial_input_tokens(self) -> int | None:
        return estimated_tokens(self.request_chars[0]) if self.request_chars else None

    @property
    def input_tokens(self) -> int:
        return sum(map(estimated_tokens, self.request_chars))

    @property
    def output_tokens(self) -> int:
        return estimated_tokens(self.output_chars)

    @property
    def cacheable_ratio(self) -> float | None:
        return _ratio(self.cacheable_chars, sum(self.request_chars))

    @property
    def repeated_stable_ratio(self) -> float | None:
        return _ratio(self.repeated_stable_chars, self.stable_chars)

    @property
    def evidence_reuse_ratio(self) -> float | None:
        return _ratio(self.reused_items, self.evidence_items)

    @property
    def tokens_by_section(self) -> dict[str, int]:
        return {name: estimated_tokens(chars) for name, chars in self.section_chars.items()}


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
