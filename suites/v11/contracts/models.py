"""Contracts of capability-aware model routing."""

from ues.evals.scenario import Scenario
from ues.models.policy import ModelPolicy
from ues.models.requirements import infer_requirements
from ues.models.selection import select_model


def vision_capability_routing(scenario: Scenario) -> None:
    visual = infer_requirements("Make the header match this screenshot")
    plain = infer_requirements("Rename the header component")
    blind = ModelPolicy().with_model("standard", "acme/mid").with_model("heavy", "acme/large")

    for attempt in (1, 2):
        refused = select_model(blind, "executor", attempt=attempt, task_needs=visual)
        scenario.equal(
            (refused.model, refused.blocked, refused.missing),
            (None, True, ("vision",)),
            f"attempt {attempt} is blocked for want of vision, whatever the tier",
        )

    sighted = blind.with_profile("acme/large", vision=True)
    for role, needs, model, claim in (
        ("executor", visual, "acme/large", "a visual task goes to the model that can see"),
        ("executor", plain, "acme/mid", "a plain task stays on its own tier"),
        ("visual-verifier", plain, "acme/large", "the visual verifier always needs vision"),
    ):
        scenario.equal(select_model(sighted, role, task_needs=needs).model, model, claim)

    rival = blind.with_profile("acme/mid", vision=True, quality=0.1)
    rival = rival.with_profile("acme/large", quality=1.0)
    chosen = select_model(rival, "executor", task_needs=visual)
    scenario.equal(chosen.model, "acme/mid", "a better score does not make up for lacking vision")
