"""What a live run measured: the skills, the agent, its client and its sandbox.

Trials are resumed, and summaries are merged, only where these agree.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ues.agents.confinement import named_paths
from ues.agents.profile import Profile
from ues.agents.receipt import Receipt
from ues.agents.skill_folders import skill_digest
from ues.errors import InputError, UesError
from ues.evals.live.suite_files import is_output, scripts_and_helpers
from ues.evals.live.workspace import portable_digest
from ues.evals.outcome import Outcome
from ues.files import MEGABYTE
from ues.hashing import json_digest
from ues.walking import DEPENDENCIES, GENERATED, walk

# These differ between machines that run the same agent.
_LOCAL_SETTINGS = {"executable", "args", "workspace", "base_url", "read_paths", "write_paths"}
_MAX_OWN_FILES = 2000
_SOURCE_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".md")
_SETTINGS_SUFFIXES = (".txt", ".json", ".yaml", ".yml", ".toml", ".j2", ".jinja", ".prompt")


class Conditions:
    def __init__(self, profile: Profile, root: Path) -> None:
        self._skills: dict[Path, str] = {}
        self._by_name: dict[str, set[str]] = {}
        self.script_digests = sorted(map(portable_digest, _own_files(profile, root)))
        """Of the user's own part of the agent: its code, and the prompts that it can read."""
        settings = profile.model_dump(mode="json", exclude=_LOCAL_SETTINGS, exclude_defaults=True)
        arguments = [word.replace(str(root), "{project}") for word in profile.args]
        self._agent_digest = json_digest([settings, arguments, self.script_digests])

    def add_skills(self, skills: Mapping[str, Path]) -> None:
        """Note the skills as they are before the first trial."""
        for name, folder in skills.items():
            if folder not in self._skills:
                self._skills[folder] = skill_digest(folder)
                self._by_name.setdefault(name, set()).add(self._skills[folder])

    def require_same_skills(self, skills: Mapping[str, Path]) -> None:
        for name, folder in skills.items():
            if skill_digest(folder) != self._skills[folder]:
                raise UesError(f"the skill {name} has changed since the run began")

    def provenance(self, outcomes: Iterable[Outcome]) -> dict[str, Any]:
        """Fields of `Provenance`. Receipts tell of the client, which may be on another machine."""
        found = (each.evidence.get("receipt") for each in outcomes if each.is_trial)
        receipts = [Receipt.model_validate(receipt) for receipt in found if receipt]
        skills = {name: json_digest(sorted(each))[:16] for name, each in self._by_name.items()}
        return {
            "skills_digest": json_digest(skills) if skills else None,
            "skill_digests": dict(sorted(skills.items())),
            "agent_digest": self._agent_digest,
            "client_version": _listed(receipt.client_version for receipt in receipts),
            "sandbox": _listed(receipt.sandbox for receipt in receipts),
        }


def _listed(values: Iterable[object]) -> str | None:
    return "; ".join(sorted({str(value) for value in values if value})) or None


def _own_files(profile: Profile, root: Path) -> set[Path]:
    scripts = _scripts(profile)
    found = set(scripts_and_helpers(file for file in scripts if not _is_binary(file)))
    for path in (*named_paths([*profile.args, *profile.env.values()]), *profile.read_paths):
        if path.is_file():
            found.add(path.resolve())
        elif root in path.parents and path.name not in DEPENDENCIES:
            with suppress(InputError):  # so many files are data, and no agent
                entries = list(walk(path, skip=GENERATED | DEPENDENCIES, limit=_MAX_OWN_FILES))
                found.update(Path(entry.path).resolve() for _, entry in entries if entry.is_file())

    def is_input(file: Path) -> bool:
        """What the agent can write may be its log."""
        is_fixed = profile.sandbox != "none" and not any(
            map(file.is_relative_to, profile.write_paths)
        )
        is_settings = file.suffix in _SETTINGS_SUFFIXES and is_fixed and not is_output(file)
        return is_settings or file.suffix in _SOURCE_SUFFIXES

    return scripts | set(filter(is_input, found))


def _scripts(profile: Profile) -> set[Path]:
    if profile.client != "command":
        return set()
    words: list[str | Path] = [profile.executable or "", *named_paths(profile.args)]
    files = [path for path in map(Path, words) if path.is_absolute() and path.is_file()]
    # An interpreter is not the agent, and differs between machines.
    if len(files) > 1 and files[0] == Path(words[0]) and _is_binary(files[0]):
        del files[0]
    return {file.resolve() for file in files}


def _is_binary(file: Path) -> bool:
    with file.open("rb") as stream:
        return b"\0" in stream.read(MEGABYTE)
