from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues.workflow.plans import conflicts, scheduler
from ues.workflow.plans.effort import cost_of, kind_of
from ues.workflow.plans.plan import Plan, Task
from ues.workflow.plans.scheduler import WaveLimits, schedule


def waves_of(*files, **limits):
    plan = Plan(tasks=[{"id": f"T{n}", "files": each} for n, each in enumerate(files)])
    return [
        [job.task.id for job in wave.jobs] for wave in schedule(plan, WaveLimits(**limits)).waves
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (["src/a.py"], ["./src//a.py"]),
        (["src/a.py"], ["src\\a.py"]),
        (["src/a.py"], ["lib/../src/a.py"]),
        (["src/a.py"], ["SRC/A.py"]),
        (["caf\u00e9.md"], ["cafe\u0301.md"]),
        (["src/"], ["src/deep/a.py"]),
        (["."], ["a.py"]),
        (["src/*.py"], ["src/a.py"]),
        ({"read": ["a.py"]}, {"delete": ["a.py"]}),
        ({"read": ["src"]}, {"create": ["src/a.py"]}),
        ({"test": ["t.py"]}, {"test": ["t.py"]}),
        ([], {"read": ["a.py"]}),
    ],
)
def test_conflicting_tasks_never_share_a_wave(one, other):
    assert len(waves_of(one, other)) == len(waves_of(other, one)) == 2


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"read": ["a.py"]}, {"read": ["a.py"]}),
        (["src/a"], ["src/ab"]),
        (["app/[id].tsx"], ["app/home.tsx"]),
    ],
)
def test_independent_tasks_share_a_wave(one, other):
    assert len(waves_of(one, other)) == 1


def test_a_wave_takes_one_task_even_past_the_cost_limit():
    assert waves_of(["a"], ["b"], max_wave_cost=1) == [["T0"], ["T1"]]


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"title": "Run the unit tests"}, "deterministic"),
        ({"title": "Typecheck"}, "deterministic"),
        ({"title": "Format the code"}, "deterministic"),
        ({"title": "Regenerate the client", "deterministic": True}, "deterministic"),
        ({"title": "Run the tests", "deterministic": False}, "llm"),
        ({"title": "Run the tests and fix what fails"}, "llm"),
        ({"title": "Format dates by locale"}, "llm"),
        ({"title": "Show shipping information"}, "llm"),
        ({"title": "Guard the basket", "acceptance": ["Run the tests"]}, "llm"),
        ({"title": "Match the Figma frame"}, "vision"),
    ],
)
def test_kind_follows_whole_words_of_the_task(fields, kind):
    assert kind_of(Task(id="T", **fields)) == kind


def test_critical_risk_costs_as_much_as_high():
    costs = [cost_of(Task(id="T", risk=risk), "llm") for risk in ("medium", "high", "critical")]
    assert costs == [2, 5, 5]


PATHS = st.lists(st.sampled_from(["a", "a/b", "a/b/c", "a/d", "e", "f", "g"]), max_size=2)


@st.composite
def plans(draw):
    tasks = []
    for number in range(draw(st.integers(1, 12))):
        needed = draw(st.sets(st.sampled_from(range(number)), max_size=2)) if number else ()
        tasks.append(
            {
                "id": f"T{number}",
                "title": draw(st.sampled_from(["Run tests", "Fix the layout", "Add paging"])),
                "files": {"modify": draw(PATHS), "read": draw(PATHS)},
                "acceptance": ["holds"] * draw(st.integers(0, 3)),
                "dependsOn": [f"T{each}" for each in needed],
            }
        )
    return Plan(tasks=tasks)


def writes_over(task, other):
    used = other.files.written + other.files.read
    nested = (
        f"{a}/".startswith(f"{b}/") or f"{b}/".startswith(f"{a}/")
        for a in task.files.written
        for b in used
    )
    return not used or any(nested)


@given(plans(), st.integers(1, 5), st.integers(1, 3), st.integers(1, 20))
def test_every_schedule_is_safe_and_within_its_limits(plan, tasks, agents, cost):
    limits = WaveLimits(
        max_concurrent=tasks, max_llm_concurrent=agents, max_vision_concurrent=1, max_wave_cost=cost
    )
    done = []
    for wave in (each.jobs for each in schedule(plan, limits).waves):
        assert 1 <= len(wave) <= tasks
        assert len(wave) == 1 or sum(job.cost for job in wave) <= cost
        assert sum(job.spawn_agent for job in wave) <= agents
        assert sum(job.is_vision_agent for job in wave) <= 1
        assert len({job.kind == "deterministic" for job in wave}) == 1
        assert all(set(job.task.depends_on) <= set(done) for job in wave)
        for one, other in combinations(wave, 2):
            assert not writes_over(one.task, other.task)
            assert not writes_over(other.task, one.task)
        done += [job.task.id for job in wave]
    assert sorted(done) == sorted(task.id for task in plan.tasks)


def test_the_contract_holds(contract):
    assert contract("dynamic-wave-scheduler").status == "passed"


@pytest.mark.parametrize(
    ("module", "name", "broken"),
    [
        (conflicts, "path_parts", lambda path: (path,)),
        (scheduler, "kind_of", lambda task: "llm"),
    ],
)
def test_the_contract_fails_when_the_scheduler_is_broken(
    contract, monkeypatch, module, name, broken
):
    monkeypatch.setattr(module, name, broken)
    assert contract("dynamic-wave-scheduler").status == "failed"
