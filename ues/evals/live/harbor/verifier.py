"""Runs a Harbor task's `tests/test.sh`. The verdict is in its reward file, not its exit code."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from ues.errors import UesError
from ues.evals.live.graders.base import Gaps, Grade, Grader, TaskContext, Work
from ues.evals.live.graders.command import last_lines
from ues.evals.live.harbor.container import TaskContainer

_READ_REWARD = """
cd /logs/verifier 2>/dev/null || exit 0
for file in reward.json reward.txt; do
    if [ -f $file ]; then echo $file; exec head -c 65536 $file; fi
done
"""
# The verifier has ended, so only a process of the agent's would put a reward back.
_RESET_REWARD = "rm -f /logs/verifier/reward.json; echo 0 > /logs/verifier/reward.txt; sleep 2"


class NoRewardError(UesError):
    """The verifier ended without a verdict."""


@dataclass(frozen=True)
class ContainerWork(Work):
    container: TaskContainer | None = field(default=None, kw_only=True)


class Verifier(Grader):
    def suite_paths(self, task: TaskContext) -> Iterator[Path]:
        return iter(())

    def is_affected_by(self, gaps: Gaps) -> bool:
        return bool(gaps.files)

    def grade(self, work: Work) -> Grade:
        assert isinstance(work, ContainerWork)
        assert work.container
        return verify(work.container, is_agents_work=True)


def verify(container: TaskContainer, *, is_agents_work: bool = False) -> Grade:
    """A reward of 1 passes. Of several named rewards, `reward` counts, or else all must be 1."""
    settings = container.task.config.verifier
    done = container.run_script(
        "tests/test.sh", env=settings.env, user=settings.user, timeout=settings.timeout_sec
    )
    output = (done.stdout.text + done.stderr.text).strip()
    details: dict[str, JsonValue] = {"graderOutput": output}

    def failure(reason: str, score: float = 0) -> Grade:
        return Grade(
            passed=False,
            reason=f"{reason}\n{last_lines(output)}".strip(),
            score=score,
            details=details,
        )

    if done.ending != "exited":
        cause = f"passed its limit of {settings.timeout_sec:g} s"
        cause = cause if done.ending == "timeout" else "printed too much"
        if not is_agents_work:
            raise UesError(f"the verifier {cause}\n{last_lines(output)}".strip())
        # It has ended in time without the agent, so the difference is the agent's work.
        return failure(f"on the agent's work, the verifier {cause}")
    if not (written := container.running.shell(_READ_REWARD)):
        raise NoRewardError(f"the verifier wrote no reward file\n{last_lines(output)}".strip())
    if container.has_left_processes:
        again = container.running.shell(f"{_RESET_REWARD}\n{_READ_REWARD}")
        if again.split() != ["reward.txt", "0"]:
            return failure("a process that the agent left running writes the reward file")
    rewards = _rewards(written)
    details["rewards"] = dict(rewards)
    counted = [rewards["reward"]] if "reward" in rewards else list(rewards.values())
    score = math.fsum(min(max(each, 0), 1) for each in counted) / len(counted)
    if score < 1:
        listed = ", ".join(f"{name} {value:g}" for name, value in rewards.items())
        return failure(f"the verifier gave {listed}", score)
    return Grade(passed=True, score=1, details=details)


def _rewards(written: str) -> dict[str, float]:
    name, _, text = written.partition("\n")
    try:
        found = json.loads(text) if name == "reward.json" else float(text)
        rewards = found if isinstance(found, dict) else {"reward": found}
        if rewards and all(math.isfinite(value) for value in rewards.values()):
            return {key: float(value) for key, value in rewards.items()}
    except (ValueError, TypeError, OverflowError, RecursionError):
        pass
    raise UesError(f"the verifier's {name} should hold numbers, not {text.strip()!r:.80}")
