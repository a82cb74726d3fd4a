"""The skills, instructions and agent profile that a commit had, and how today's differ."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from ues.agents.confinement import named_paths
from ues.agents.profile import DEFAULT_CLIENT, Profile, Profiles
from ues.agents.skill_folders import skill_digest
from ues.context.settings import ContextSettings
from ues.documents import Document
from ues.errors import UesError
from ues.evals.comparing.shared_settings import SharedSettings, shared_settings
from ues.evals.live.planning import skills_under_test
from ues.evals.live.run import LiveRun
from ues.evals.live.suite_files import scripts_and_helpers
from ues.evals.live.task_file import TaskFile
from ues.evals.live.task_trial import TaskTrial
from ues.evals.live.trial import Trial
from ues.evals.live.workspace import Tree, portable_digest, text_in
from ues.evals.triggers.naming import Names
from ues.files import remove_if_empty
from ues.git import export_files, git, repository_root, split_paths
from ues.paths import resolve_inside
from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.walking import CACHES, walk

_INSTRUCTIONS = re.compile(
    r"(?:^|/)(?:(?:AGENTS|CLAUDE|GEMINI)(?:\.local|\.override)?\.md|\.cursorrules"
    r"|\.github/copilot-instructions\.md|\.(?:claude|cursor)/rules/.+)$"
)
_BROUGHT_BY_FIXTURE = re.compile(
    r"(?:^|/)\.(?:(?:claude|agents|opencode)/(?:skill|agent|command)s?|github/instructions)/"
)
_SAMPLING = ("reasoning_effort", "temperature", "reengagements")
"""The built-in agent's counterpart of a client's `args`."""
_SUBMODULE_MODE = "160000"
_IMPORT = re.compile(r"(?<!\S)@(\S+\.md)\b")


class Past:
    """The repository's files at a commit, in a temporary folder. Git's own files are only read."""

    def __init__(self, live: LiveRun, ref: str, commit: str) -> None:
        self._live, self._ref = live, ref
        self._root = live.options.project.root
        self._top = repository_root(self._root)
        self.scratch = tempfile.TemporaryDirectory(prefix="ues-against-")
        self._copy = Path(self.scratch.name).resolve() / "files"
        export_files(commit, self._top, self._copy)
        self._project = Project(self._then(self._root))
        packages = self._root / "node_modules"
        if packages.is_dir() and self._project.root.is_dir() and not self._then(packages).exists():
            self._then(packages).symlink_to(packages)
        self._changed: set[str] = set()
        self.shared_settings = SharedSettings([], [])
        self.lent: set[str] = set()
        """What git does not hold of a skill or of the agent, and the reference has today's of."""
        self._in_reference: set[str] = set()
        self._given: set[Path] = set()
        self._fixtures: dict[Path, Tree] = {}
        self._skill = cache(self._find_skill)
        self._digest = cache(skill_digest)
        self._task_file = cache(self._read_task_file)

    @cached_property
    def profile(self) -> Profile:
        """Today's client, model and limits, with the ref's arguments, variables and scripts."""
        today, name = self._live.profile, self._live.live.agent
        try:
            then = self._project.section("agents", Profiles).root.get(name)
        except UesError as error:
            raise UesError(f"the settings at {self._ref} cannot be read: {error}") from error
        if then is None and name == today.client:
            then = Profile(client=name)
        written = self._live.options.project.section("agents", Profiles).root.get(name)
        if then:
            written = written or Profile(client=name)
            if then.model == today.model:  # it may have moved to the command line
                written = written.model_copy(update={"model": today.model})
            self.shared_settings = shared_settings(name, then, written)
        if then is None or then.client != today.client:
            then = today
        args = tuple(word.replace("{project}", str(self._root)) for word in then.args)
        executable = today.executable
        if today.client == DEFAULT_CLIENT and then.executable:
            is_path = Path(then.executable).name != then.executable
            path = self._root / Path(then.executable).expanduser()
            executable = str(path) if is_path else then.executable
        sampling = {k: getattr(then, k) for k in _SAMPLING if getattr(then, k) != getattr(today, k)}
        if sampling or (args, then.env, executable) != (today.args, today.env, today.executable):
            self._changed.add(f"the profile of the agent {name}")
        update: dict[str, object] = {
            **sampling,
            "args": tuple(map(self._with_past_paths, args)),
            "env": {key: self._with_past_paths(value) for key, value in then.env.items()},
            "executable": executable and self._with_past_paths(executable),
        }
        if today.read_paths:
            update["read_paths"] = (*today.read_paths, *self.copies_of(today.read_paths))
            for folder in (p for p in today.read_paths if p.is_dir() and self.copies_of([p])):
                self._lend_unversioned(folder, self._then(folder))
        return today.model_copy(update=update)

    def copies_of(self, paths: Iterable[Path]) -> list[Path]:
        inside = (path for path in paths if path.is_relative_to(self._top))
        return [copy for copy in map(self._then, inside) if copy.exists()]

    def skills(self, trial: Trial) -> dict[str, Path]:
        """The ref's version of the trial's skills, and those of its case that are since gone."""
        today, near = trial.skills, trial.file
        found = (self._skill(name, folder) for name, folder in today.items())
        skills = dict(filter(None, found))
        if self._catalog.all_skills and near.is_relative_to(self._top):
            names = self._names_at_ref(trial, has_new_skill=len(skills) < len(today))
            for name, folder in self._skills_named(names, self._then(near)).items():
                if name not in self._current_names:
                    skills.setdefault(name, folder)
        differing = self.digests(today).items() ^ self.digests(skills).items()
        self._changed.update(f"the skill {name}" for name, _ in differing)
        self._given.update(today.values())
        self._in_reference.update(skills)
        return skills

    def changed_unused_skills(self) -> list[str]:
        """The skills that were added, edited or removed, and that no trial has."""
        options = self._live.options
        changed = {skill.name for skill in self._catalog.all_skills} - self._current_names
        changed -= self._in_reference
        for skill in Catalog.find(options.project, *options.skills).all_skills:
            if (folder := skill.folder.resolve()) not in self._given:
                with suppress(UesError):  # one that cannot be read stops only its own trials
                    then = self._skill(skill.name, folder)
                    if not then or self._digest(then[1]) != self._digest(folder):
                        changed.add(skill.name)
        return [f"the skill {name}" for name in sorted(changed)]

    def digests(self, skills: Mapping[str, Path]) -> dict[str, str]:
        return {name: self._digest(folder) for name, folder in skills.items()}

    def fixture(self, today: Tree, folder: Path | None) -> Tree:
        """Today's fixture with the ref's instruction files. One that the ref lacks stays whole."""
        if folder is None:
            return today
        self._given.add(folder)
        if not self.copies_of([folder]) or not self._is_versioned(folder):
            return today
        if folder not in self._fixtures:
            past = {name: Path(entry.path) for name, entry in walk(self._then(folder))}
            names = {*self._instructions(today.sources, folder)}
            names = {name for name in names if self._is_versioned(folder / name)}
            names.update(self._instructions(past, self._then(folder)))
            changed = [name for name in names if _differ(folder / name, self._then(folder / name))]
            self._changed.update(self._name(folder / name) for name in changed)
            sources = {name: path for name, path in today.sources.items() if name not in changed}
            for name in filter(past.__contains__, changed):
                above = (parent.as_posix() for parent in Path(name).parents[:-1])
                sources = {each: past[each] for each in (name, *above)} | sources
            tree = Tree.of(dict(sorted(sources.items()))) if changed else today
            self._fixtures[folder] = replace(tree, ignored=today.ignored) if changed else today
        return self._fixtures[folder]

    def differences(self) -> tuple[list[str], list[str]]:
        """What the arms differ in, and the changed instruction files that neither is given."""
        today = self._live.profile
        named = named_paths([today.executable or "", *today.args, *today.env.values()])
        named = [*filter(self._is_from_ref, named)]
        if today.client == DEFAULT_CLIENT:
            named += filter(self._is_from_ref, scripts_and_helpers(filter(Path.is_file, named)))
        listed = git("ls-files", "-zco", "--exclude-standard", cwd=self._top).stdout
        changed, unseen = set(self._changed), []
        for name in sorted({*split_paths(listed), *(name for name, _ in walk(self._copy))}):
            file = self._top / name
            is_named = any(map(file.is_relative_to, named))
            if (is_named or _INSTRUCTIONS.search(name)) and _differ(file, self._copy / name):
                if is_named:
                    changed.add(name)
                elif self._given.isdisjoint(file.parents):
                    unseen.append(name)
        return sorted(changed), unseen

    def _instructions(self, sources: Mapping[str, Path], folder: Path) -> Iterator[str]:
        """Their names, and those of the files that they link to or import, as `@docs/style.md`."""
        names = [
            name
            for name in sources
            if _INSTRUCTIONS.search(name) or _BROUGHT_BY_FIXTURE.search(name) or name in self._facts
        ]
        for name in names:
            if (path := sources[name]).is_dir():
                continue
            yield name
            with suppress(ValueError):
                yield path.resolve().relative_to(folder).as_posix()
            text = text_in(folder, name) if path.suffix == ".md" else None
            for written in _IMPORT.findall(text or ""):
                imported = posixpath.normpath(posixpath.join(posixpath.dirname(name), written))
                if imported in sources and imported not in names:
                    names.append(imported)

    def _names_at_ref(self, trial: Trial, *, has_new_skill: bool) -> Sequence[str] | None:
        """The skills that the ref's file gave the case. None stands for the whole catalog."""
        if not isinstance(trial, TaskTrial) or trial.grading.task.skills is None:
            return None
        if file := self._task_file(self._then(trial.file)):
            for entry in file.tasks:
                if entry.id == trial.name:
                    return file.skills if entry.skills is None else entry.skills
        # The task is new. What looks like a new skill may be an old one under another name.
        return None if has_new_skill else ()

    def _read_task_file(self, file: Path) -> TaskFile | None:
        try:
            return Document.load(file).validate(TaskFile)
        except UesError:
            return None

    def _skills_named(self, wanted: Sequence[str] | None, file: Path) -> dict[str, Path]:
        with suppress(UesError):  # the ref's file may name a skill that the ref lacks
            return skills_under_test(Names(self._catalog), wanted, file)
        return skills_under_test(Names(self._catalog), None, file)

    def _find_skill(self, name: str, folder: Path) -> tuple[str, Path] | None:
        if not self._is_versioned(folder):
            return name, folder
        if found := self._locate_skill(name, folder):
            self._lend_unversioned(folder, found[1])
        return found

    def _lend_unversioned(self, today: Path, then: Path) -> None:
        """Link in what no commit holds. A reference that lacked a built file would only fail."""
        listing = ("ls-files", "-zoi", "--directory", "--exclude-standard")
        names = split_paths(git(*listing, cwd=today).stdout)
        staged = split_paths(git("ls-files", "-zs", cwd=today).stdout)
        names += [row.partition("\t")[2] for row in staged if row.startswith(_SUBMODULE_MODE)]
        for name in map(Path, names):
            link = resolve_inside(self._copy, then / name)
            if link and name.name and CACHES.isdisjoint(name.parts):
                remove_if_empty(link)  # a submodule's folder
                with suppress(OSError):  # the ref has its own
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(today / name)
                    self.lent.add(self._name(today / name))

    def _locate_skill(self, name: str, folder: Path) -> tuple[str, Path] | None:
        """Its name and folder at the ref. It may have been renamed or moved since."""
        then = self._then(folder).resolve()
        skills = self._catalog.all_skills
        if skill := next((each for each in skills if each.folder.resolve() == then), None):
            return skill.name, then
        if (then / "SKILL.md").is_file():
            return name, then
        moved = self._catalog.resolve(name, then)
        return (name, moved.folder.resolve()) if moved else None

    @cached_property
    def _catalog(self) -> Catalog:
        given = self._live.options.skills
        folders = self.copies_of(given)
        if given and not folders:
            return Catalog([])
        try:
            return Catalog.find(self._project, *folders)
        except UesError:  # the project, or a folder that its settings name, came later
            return Catalog.load(self._copy)

    @cached_property
    def _current_names(self) -> set[str]:
        options = self._live.options
        catalogs = Catalog.find(options.project, *options.skills), Catalog.find(options.project)
        return {skill.name for catalog in catalogs for skill in catalog.all_skills}

    @cached_property
    def _facts(self) -> tuple[str, ...]:
        return self._live.options.project.section("context", ContextSettings).facts or ()

    def _with_past_paths(self, text: str) -> str:
        """A path that the ref lacks, such as an interpreter's or a log's, stays as it is."""

        def moved(found: re.Match[str]) -> str:
            path = Path(os.path.normpath(found[0]))
            return str(self._then(path)) if self._is_from_ref(path) else found[0]

        whole = text.partition("=")[2] if text.startswith("-") else text
        rest = (
            ".*"
            if Path(whole).is_absolute() and os.path.lexists(whole)
            else r"""[^\s"';|&<>()=,]*"""
        )
        return re.sub(rf"{re.escape(str(self._top))}(?![\w.-]){rest}", moved, text)

    def _is_from_ref(self, path: Path) -> bool:
        """Whether the reference gets the ref's version of a path that the profile names."""
        if _INSTRUCTIONS.search(path.as_posix()):
            return self._is_versioned(path)  # if the ref had none, the reference has none
        return bool(self.copies_of([path]))

    def _is_versioned(self, path: Path) -> bool:
        """What lies outside this repository, or is ignored by it, is the same in both arms."""
        if repository_root(path) != self._top:
            return False
        if os.path.lexists(self._then(path)):
            return True
        return git("check-ignore", "-q", path, cwd=self._top, accept=range(2)).returncode == 1

    def _then(self, path: Path) -> Path:
        return self._copy / path.relative_to(self._top)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._top).as_posix()


def _differ(today: Path, then: Path) -> bool:
    if today.is_file() and then.is_file():
        return not today.samefile(then) and portable_digest(today) != portable_digest(then)
    return today.is_file() or then.is_file()
