"""Contracts of plans and their waves."""

from ues.bundled import FIXTURES
from ues.evals.scenario import Scenario
from ues.workflow.plans.plan import Plan
from ues.workflow.plans.scheduler import WaveLimits, schedule


def wave_scheduler(scenario: Scenario) -> None:
    plan = Plan.load(FIXTURES / "plans" / "gift-cards.json")
    waves = [wave.jobs for wave in schedule(plan).waves]
    wave_of = {job.task.id: index for index, wave in enumerate(waves) for job in wave}

    scenario.equal(sum(map(len, waves)), len(plan.tasks), "each task is scheduled once")
    scenario.check(
        all(
            wave_of[needed] < wave_of[task.id] for task in plan.tasks for needed in task.depends_on
        ),
        "a task runs after all that it depends on",
    )
    scenario.check(wave_of["redeem"] != wave_of["refund"], "two spellings of one file conflict")
    scenario.check(wave_of["form"] != wave_of["guide"], "a folder is not read while it is written")
    scenario.check(max(map(len, waves)) > 1, "independent tasks share a wave")
    scenario.equal(
        {job.task.id: job.execution for wave in waves for job in wave if not job.spawn_agent},
        {"baseline": "deterministic", "lint": "deterministic"},
        "commands, and only they, take no agent slot",
    )

    for one, other in [("src", "src/a.py"), ("src/a.py", "src"), ("src/a.py", "src/a.py")]:
        scenario.equal(_wave_count(one, other), 2, f"writers of {one} and {other} are kept apart")
    scenario.equal(_wave_count("src", "src2/a.py"), 1, "a folder holds only what is in it")

    narrow = schedule(plan, WaveLimits(max_llm_concurrent=1)).waves
    most_agents = max(sum(job.spawn_agent for job in wave.jobs) for wave in narrow)
    scenario.equal(most_agents, 1, "a wave keeps to its agent limit")


def _wave_count(*written: str) -> int:
    checks = {"acceptance": ["It works"], "verification": ["make test"]}
    tasks = [
        {"id": f"t{number}", "title": "Write code", "files": [path], **checks}
        for number, path in enumerate(written)
    ]
    return len(schedule(Plan.model_validate({"goal": "Code", "tasks": tasks})).waves)
