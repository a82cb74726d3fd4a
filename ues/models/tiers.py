"""The three tiers of models, and the tier at which each agent role starts."""

from typing import Literal, get_args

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
