"""The V11 features of the context runtime, and the profiles that switch them."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

from ues.errors import UesError, suggestion

PROFILES = ("v10", "v11")


@dataclass(frozen=True)
class Features:
    evidence_store: bool = True
    """What is left out can be fetched through a reference; else its tool is called again."""
    adaptive_budget: bool = True
    """The pack takes what is worth its room; else it fills the policy's whole budget."""
    output_shortening: bool = True
    """Long tool output keeps what matters; else its head and tail, within fixed limits."""
    deduplication: bool = True
    """Text that the transcript already holds is not sent a second time."""
    compaction: bool = True
    """Old turns are archived once they outgrow the budget; else only when asked."""
    expansion: bool = True
    """A retry gets new evidence and pointers to the explored; else the first pack again."""
    model_tiers: bool = True
    """Instructions, tools and limits are sized for the model; else for the largest."""


FEATURES = tuple(field.name.replace("_", "-") for field in fields(Features))


def select_features(profile: str = "v11", without: Iterable[str] = ()) -> Features:
    """`v10` has every feature off; `without` turns off those that it names."""
    without = tuple(without)
    _require_known(profile, PROFILES, "profile")
    for name in without:
        _require_known(name, FEATURES, "feature")
    off = FEATURES if profile == "v10" else without
    return replace(Features(), **{name.replace("-", "_"): False for name in off})


def _require_known(name: str, known: tuple[str, ...], noun: str) -> None:
    if name not in known:
        raise UesError(
            f"unknown {noun} {name!r}{suggestion(name, known)}; the {noun}s are {', '.join(known)}"
        )
