"""A trial of a Harbor task, and the dry run that first shows that its verifier works."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from filelock import FileLock

from ues.agents.receipt import Receipt
from ues.errors import InputError, UesError
from ues.evals.case import Case, CaseFile
from ues.evals.live.graders.base import Work
from ues.evals.live.graders.command import last_lines
from ues.evals.live.harbor.changes import restore_changes, saved_changes
from ues.evals.live.harbor.container import TaskContainer
from ues.evals.live.harbor.task import HarborTask, read_task
from ues.evals.live.harbor.verifier import ContainerWork, NoRewardError, verify
from ues.evals.live.saved_files import SavedFiles
from ues.evals.live.staging import NewWorkspace
from ues.evals.live.task_trial import TaskTrial
from ues.evals.live.trial import Assessment
from ues.files import cache_folder
from ues.hashing import json_digest
from ues.sandbox.containers.image import digest_of

_SOLUTION_SECONDS = 3600


def read_cases(file: CaseFile) -> list[Case]:
    if file.planner is None:
        raise InputError(file.path, "is a Harbor task: name --ues-agent and --ues-model")
    task = read_task(file.path, partial(file.planner.skills_named, None, file.path))
    return file.planner.trials_of([task], HarborTrial)


@dataclass(frozen=True, kw_only=True)
class HarborTrial(TaskTrial):
    @property
    def harbor_task(self) -> HarborTask:
        assert isinstance(self.grading.task, HarborTask)
        return self.grading.task

    @property
    def container(self) -> TaskContainer:
        """Of the copy that `staged` gives."""
        assert isinstance(self.access.sandbox, TaskContainer)
        return self.access.sandbox

    def require_sound_grading(self) -> None:
        """A solution may take long, so a passed dry run is remembered until the task changes."""
        task = self.harbor_task
        if task.defect:
            raise UesError(task.defect)
        if not task.dry_runs:
            parts = [
                digest_of(task.folder / name)
                for name in ("tests", "solution")
                if (task.folder / name).is_dir()
            ]
            network = [self.live.profile.network, self.live.profile.allow_urls]
            key = [
                self._new_container().backend.local_image.id,
                task.config.model_dump(mode="json", exclude={"metadata"}),
                parts,
                network,
            ]
            mark = cache_folder(self.live.options.project.root, "harbor") / json_digest(key)[:32]
            with FileLock(mark.with_suffix(".lock")):
                task.dry_runs.append(None if mark.exists() else self._dry_run())
                if not task.dry_runs[0]:
                    mark.touch()
        if task.dry_runs[0]:
            raise UesError(task.dry_runs[0])

    def collect_work(self) -> tuple[list[str], SavedFiles]:
        # Where the container did not start, the receipt says why.
        files = SavedFiles(changed=[], diff="", entries=[])
        if self.container.box:
            files = saved_changes(self.container, self.live.redact)
        return files.changed, files

    def restore_work(self, files: SavedFiles) -> None:
        restore_changes(self.container, files)

    @contextmanager
    def _staged(self, new_workspace: NewWorkspace) -> Iterator[Self]:
        with super()._staged(new_workspace) as trial, self._new_container() as container:
            yield replace(trial, access=replace(trial.access, sandbox=container))

    def _graded(self, work: Work, receipt: Receipt) -> Assessment:
        return super()._graded(ContainerWork(**vars(work), container=self.container), receipt)

    def _new_container(self, *, has_skills: bool = False) -> TaskContainer:
        task, live = self.harbor_task, self.live
        has_skills = has_skills or self.skills == task.skill_folders
        return TaskContainer(task, live.profile, live.grader_env, skills=has_skills)

    def _dry_run(self) -> str | None:
        """Why a verdict would mean nothing, or None."""
        try:
            if self.harbor_task.has_solution:
                self._require_acceptance_of_solution()
            with self._new_container(has_skills=True) as untouched:
                if verify(untouched).passed:
                    return "the verifier accepts the untouched container, so it proves nothing"
        except NoRewardError as error:
            # A script that stops at the first failed test writes no reward.
            return None if self.harbor_task.has_solution else str(error)
        except UesError as error:
            return str(error)
        return None

    def _require_acceptance_of_solution(self) -> None:
        config = self.harbor_task.config
        with self._new_container(has_skills=True) as container:
            done = container.run_script(
                "solution/solve.sh",
                env={"DEBIAN_FRONTEND": "noninteractive", **config.solution.env},
                user=config.agent.user,
                timeout=config.agent.timeout_sec or _SOLUTION_SECONDS,
            )
            try:
                if (grade := verify(container)).passed:
                    return
                reason = grade.reason
            except NoRewardError as error:
                reason = str(error)
        lines = ["the verifier rejects the task's own solution", reason]
        if done.exit_code != 0:
            lines += [f"solve.sh failed ({done.last_error_line})", last_lines(done.stdout.text)]
        raise UesError("\n".join(lines).strip())
