"""Reads the folder of a Harbor task."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ues.agents.mcp_servers import McpServer
from ues.errors import InputError
from ues.evals.live.environment import Environment
from ues.evals.live.harbor.config import Config, load_config
from ues.evals.live.harbor.verifier import Verifier
from ues.evals.live.suite_files import SuiteFiles
from ues.evals.live.task import Task
from ues.evals.live.workspace import Tree
from ues.files import read_text
from ues.hashing import json_digest
from ues.sandbox.containers.image import Image, digest_of
from ues.skills.catalog import BUNDLED
from ues.walking import walk

# Benchmarks mark their files with these lines, to keep them out of training data.
_CANARY = re.compile(r"\A(?:[ \t]*(?:#.*canary.*|<!--.*canary.*-->)[ \t]*(?:\n|\Z))*\s*", re.I)


@dataclass(frozen=True, kw_only=True)
class HarborTask(Task):
    config: Config
    dry_runs: list[str | None] = field(default_factory=list, compare=False)
    """Empty until this process has checked the verifier; then what is wrong with it, or None."""

    def starting_point(self, fixture: Tree) -> str:
        settings = self.config.environment.model_dump(
            mode="json", exclude_defaults=True, exclude={"build_timeout_sec"}
        )
        return json_digest([super().starting_point(fixture), settings, self.config.agent.user])

    @cached_property
    def definition(self) -> object:
        tests = self.folder / "tests"
        return {
            "harbor": self.starting_point(self.fixture),
            "timeoutSeconds": self.environment.timeout_seconds,
            "verifier": [self.config.verifier.env, self.config.verifier.user],
            "tests": digest_of(tests, is_exact=False) if tests.is_dir() else None,
        }

    @cached_property
    def first_version_definition(self) -> object:
        return None


def read_task(file: Path, projects_skills: Callable[[], Mapping[str, Path]]) -> HarborTask:
    """A task without skills of its own is run with and without `projects_skills`."""
    document, config = load_config(file)
    folder = file.parent.resolve()
    own = _own_skills(folder / "environment")
    lacking = list(config.unsupported(folder))
    if config.environment.skills_dir and not own:
        lacking.append("skills that are only in its image, and not under environment/")
    for name in () if lacking else ("instruction.md", "tests/test.sh"):
        if not (folder / name).is_file():
            raise InputError(file, f"is a Harbor task without {name}")
    category = config.metadata.get("category")
    refusal = f"the Harbor task {folder.name} needs {'; '.join(lacking)}, which UES does not run"
    return HarborTask(
        id=folder.name,
        prompt="" if lacking else _instruction(folder / "instruction.md"),
        folder=folder,
        document=document,
        steps=(),
        config=config,
        environment=Environment() if lacking else _environment(file, config, own),
        graders=(Verifier(type="harbor"),),
        suite_files=SuiteFiles(folder),
        has_solution=(folder / "solution/solve.sh").is_file(),
        is_scored=True,
        skills=(),
        skill_folders=own
        or {name: path for name, path in projects_skills().items() if _is_the_users(path)},
        category=category if isinstance(category, str) else None,
        defect=refusal if lacking else None,
    )


def _instruction(file: Path) -> str:
    if not (text := _CANARY.sub("", read_text(file).replace("\r\n", "\n"))):
        raise InputError(file, "is empty")
    return text


def _environment(file: Path, config: Config, skills: Mapping[str, Path]) -> Environment:
    """As in Harbor, a prebuilt image comes before the Dockerfile."""
    dockerfile = file.parent.resolve() / "environment/Dockerfile"
    if not (config.environment.docker_image or dockerfile.is_file()):
        raise InputError(file, "has no docker_image, and there is no environment/Dockerfile")
    source = config.environment.docker_image or dockerfile
    return Environment(
        image=Image(source, config.environment.build_timeout_sec, tuple(skills.values())),
        timeout_seconds=config.agent.timeout_sec,
        servers=_servers(file, config),
    )


def _servers(file: Path, config: Config) -> dict[str, McpServer]:
    try:
        return {
            each.name: McpServer(**each.model_dump(exclude={"name", "transport"}))
            for each in config.environment.mcp_servers
        }
    except ValueError as error:
        raise InputError(file, "each MCP server needs either a command or a url") from error


def _own_skills(environment: Path) -> dict[str, Path]:
    entries = walk(environment) if environment.is_dir() else ()
    folders = {Path(entry.path).parent for _, entry in entries if entry.name == "SKILL.md"}
    outermost = (each for each in sorted(folders) if folders.isdisjoint(each.parents))
    # A skill elsewhere in the environment is the task's material, such as one to repair.
    return {each.name: each for each in outermost if each.parent.name == "skills"}


def _is_the_users(skill: Path) -> bool:
    in_a_task = any((folder / "task.toml").is_file() for folder in skill.parents)
    return not (in_a_task or skill.is_relative_to(BUNDLED))
