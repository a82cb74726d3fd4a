"""The graders that come with UES. They register as any other plugin's do."""

from typing import TYPE_CHECKING

from ues.plugins import hookimpl

if TYPE_CHECKING:
    from ues.evals.live.graders.base import Grader


@hookimpl
def ues_graders() -> "dict[str, type[Grader]]":
    from ues.evals.live.graders.checks import CHECKS
    from ues.evals.live.graders.command import CommandGrader
    from ues.evals.live.graders.judge import JudgeGrader
    from ues.evals.live.plugin_eval.graders import GRADERS, PREFIX

    of_cases = {PREFIX + name: grader for name, grader in GRADERS.items()}
    return {**CHECKS, "command": CommandGrader, "judge": JudgeGrader, **of_cases}
