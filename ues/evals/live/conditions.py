"""What a live run measured: the skills, the agent, its client and its sandbox.

Trials are resumed, and summaries are merged, only where these agree.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ues.agents.confinement import named_paths
from ues.agents.profile import Profile
from ues.agents.receipt import Receipt
from ues.agents.skill_folders import skill_digest
from ues.errors import UesError
from ues.evals.live.suite_files import scripts_and_helpers
from ues.evals.live.workspace import portable_digest
from ues.evals.outcome import Outcome
from ues.files import MEGABYTE
from ues.hashing import json_digest

# These differ between machines that run the same agent.
_LOCAL_SETTINGS = {"executable", "args", "workspace", "base_url", "read_paths", "write_paths"}
_SOURCE_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".md")


class Conditions:
    def __init__(self, profile: Profile, root: Path) -> None:
        self._skills: dict[Path, str] = {}
        self._by_name: dict[str, set[str]] = {}
        self.script_digests = _script_digests(profile)
        """Of the user's own agent: the files that its command names, and what they import."""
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


def _script_digests(profile: Profile) -> list[str]:
    if profile.client != "command":
        return []
    words: list[str | Path] = [profile.executable or "", *named_paths(profile.args)]
    files = [path for path in map(Path, words) if path.is_absolute() and path.is_file()]
    # An interpreter is not the agent, and differs between machines.
    if len(files) > 1 and files[0] == Path(words[0]) and _is_binary(files[0]):
        del files[0]
    named = {file.resolve() for file in files}
    helpers = scripts_and_helpers(file for file in named if not _is_binary(file))
    # Any other file that a script names may be one that it writes, such as a log.
    named.update(file for file in helpers if file.suffix in _SOURCE_SUFFIXES)
    return sorted(map(portable_digest, named))


def _is_binary(file: Path) -> bool:
    with file.open("rb") as stream:
        return b"\0" in stream.read(MEGABYTE)
