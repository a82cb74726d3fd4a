"""The prompt envelope: a stable prefix, a dynamic tail, and their telemetry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ues.documents import compact_json
from ues.hashing import content_digest
from ues.measures import utf16_length


@dataclass(frozen=True, kw_only=True)
class Envelope:
    """Every field holds plain JSON. The first five are the stable half."""

    invariants: str = ""
    role: str = "executor"
    skills: Sequence[str] = ()
    project_facts: Mapping[str, Any] = field(default_factory=dict)
    tool_policy: Mapping[str, Any] = field(default_factory=dict)

    task: Any = None
    evidence: Sequence[Any] = ()
    recent_failure: Any = None
    next_action: Any = None
    recent_messages: Sequence[Any] = ()

    @property
    def stable(self) -> dict[str, Any]:
        return {
            "invariants": self.invariants,
            "role": self.role,
            "skills": sorted(set(self.skills)),
            "projectFacts": dict(self.project_facts),
            "toolPolicy": dict(self.tool_policy),
        }

    @property
    def dynamic(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "evidence": list(self.evidence),
            "recentFailure": self.recent_failure,
            "nextAction": self.next_action,
            "recentMessages": list(self.recent_messages),
        }

    def prompt_cache(self) -> dict[str, Any]:
        stable, dynamic = canonical_json(self.stable), canonical_json(self.dynamic)
        stable_chars, dynamic_chars = utf16_length(stable), utf16_length(dynamic)
        return {
            "stablePrefixHash": content_digest(stable),
            "dynamicHash": content_digest(dynamic),
            "stableChars": stable_chars,
            "dynamicChars": dynamic_chars,
            "cacheableRatio": stable_chars / (stable_chars + dynamic_chars),
        }

    def compared_with(self, previous: "Envelope") -> dict[str, Any]:
        before, now = previous.prompt_cache(), self.prompt_cache()
        reused = before["stablePrefixHash"] == now["stablePrefixHash"]
        smaller = min(before["stableChars"], now["stableChars"])
        return {
            "stableReused": reused,
            "repeatedStableChars": now["stableChars"] if reused else 0,
            "avoidableRepeatedChars": 0 if reused else smaller,
            "currentCacheableRatio": now["cacheableRatio"],
        }


def canonical_json(value: Any) -> str:
    return compact_json(value, sort_keys=True)
