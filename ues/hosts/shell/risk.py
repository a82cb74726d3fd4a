"""Finds shell commands that a person should approve. It prevents accidents, not attacks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from ues.hosts.shell.inline_code import inline_code, removes_a_tree, started_lines
from ues.hosts.shell.parsing import Command, UnreadableError, commands
from ues.hosts.shell.wrappers import operands

Risk = Literal[
    "git-force",
    "history-rewrite",
    "publish",
    "destructive-files",
    "database-drop",
    "deployment",
    "unreadable",
]

_SUBCOMMANDS: dict[Risk, dict[str, str]] = {
    "publish": {
        "npm pnpm yarn bun lerna": (
            r"(workspace \S+ )?(publish|unpublish|npm publish|run(-script)? (publish|release))"
        ),
        "cargo poetry uv hatch flit pdm deno vsce changeset": r"(\+\S+ )?(publish|yank)",
        "gradle gradlew": r"(\S+ )*?publish",
        "twine": "upload",
        "gem docker podman helm nuget": "(image )?push",
        "dotnet": "nuget push",
        "dart flutter": "pub publish",
        "mvn mvnw": r"(\S+ )*?deploy",
        "gh": "release (create|upload|delete)",
    },
    "deployment": {
        "kubectl oc": "apply|create|delete|replace|patch|scale|drain|set|rollout (restart|undo)",
        "helm": "install|upgrade|uninstall|delete|rollback",
        "terraform tofu terragrunt": "apply|destroy",
        "pulumi": "up|destroy",
        "cdk sam serverless sls fly flyctl netlify firebase wrangler vercel kamal": (
            "(pages )?deploy|destroy"
        ),
        "gcloud az": r"(\S+ ){1,3}(deploy|delete)",
        "aws": r"cloudformation deploy|\S+ (update-(stack|service)|(delete|terminate)-\S+)",
        "npm pnpm yarn bun": r"(run(-script)? )?deploy([:-]\S+)?",
        "make just": r"(\S+ )*?deploy([:-]\S+)?",
    },
    "database-drop": {
        "prisma": "migrate reset",
        "rails rake": r"db:(drop|reset|purge)\S*",
        "manage.py django-admin": "flush|reset_db",
        "artisan": "migrate:(fresh|reset)|db:wipe",
        "supabase": "db reset",
        "mysqladmin": "drop",
        "alembic": "downgrade base",
    },
    "destructive-files": {
        "aws gsutil": "(s3 )?(rm|rb)",
        "docker podman": "volume (rm|prune)",
        "gh": "repo delete",
    },
}
"""Programs, and a pattern for the words that follow them, options aside."""
_OPTIONS: dict[tuple[str, str], tuple[str, Risk]] = {
    ("aws", "sync"): ("--delete", "destructive-files"),
    ("docker", "down"): ("-v --volumes", "destructive-files"),
    ("docker-compose", "down"): ("-v --volumes", "destructive-files"),
    ("docker", "prune"): ("--volumes", "destructive-files"),
    ("docker", "build"): ("--push", "publish"),
    ("prisma", "push"): ("--force-reset --accept-data-loss", "database-drop"),
}
"""A program and a subcommand, and the options that make it risky."""
_MAX_LEADING_VALUES = 8
_SQL_CLIENTS = ("psql", "mysql", "mariadb", "sqlite3", "sqlcmd", "duckdb", "mongo", "mongosh")
_SQL_TEXT = re.compile(r"'[^']*'|/\*.{0,2000}?\*/|(--|#)\s[^\n]*", re.DOTALL)
_SQL_DROP = re.compile(
    r"\bdrop\s+(database|schema|table|column)\b|\btruncate\s+[\w\"`\[]"
    r"|\.drop(Database)?\(|\.deleteMany\(\s*\{\s*\}"
    r"|\bdelete\s+from\s+[^\s;]+(\s+where\s+(true|1\s*=\s*1))?\s*(;|\Z|\breturning\b)",
    re.IGNORECASE,
)
# Tools make these again, and nobody keeps work in them. `build` and `dist` may hold anything.
_CACHE = re.compile(
    r"([\w.@+-]+/)*(node_modules|__pycache__|\.(pytest|mypy|ruff)_cache|\.(tox|nox|next|nuxt|turbo))/?"
)
_BEFORE_GIT_ACTION = "-C -c --config-env --git-dir --namespace --work-tree"
_GIT_VALUED = ("-m", "--message", "-F", "-o", "--push-option", "-e", "--exclude")


@dataclass(frozen=True)
class _Arguments:
    """A command's arguments, as options and the rest."""

    options: Sequence[str]
    rest: Sequence[str]

    @classmethod
    def of(cls, arguments: Sequence[str], valued: Sequence[str] = ()) -> "_Arguments":
        before = list(takewhile("--".__ne__, arguments))
        own = [
            word for word, last in zip(before, ["", *before], strict=False) if last not in valued
        ]
        rest = [word for word in own if not word.startswith("-")]
        options = [word for word in own if word.startswith("-")]
        return cls(options, [*rest, *arguments[len(before) + 1 :]])

    def has(self, *names: str) -> bool:
        """A short option also counts in a cluster, and a long one with a value or cut short."""
        given = {option.partition("=")[0] for option in self.options}
        clusters = (option for option in self.options if re.fullmatch(r"-[A-Za-z0-9]+", option))
        given |= {f"-{letter}" for cluster in clusters for letter in cluster[1:]}
        cut_short = tuple(option for option in given if len(option) > len("--x"))
        return any(name in given or name.startswith(cut_short) for name in names)

    @property
    def is_dry_run(self) -> bool:
        return "--no-dry-run" not in self.options and any(
            re.fullmatch(r"--help|--dry-run(=client|=server|=true)?", o) for o in self.options
        )


def risk_of(line: str) -> Risk | None:
    """The class of the first risky command in a command line."""
    try:
        return next(filter(None, _risks(line)), None)
    except UnreadableError:
        return "unreadable"


def _risks(line: str) -> Iterator[Risk | None]:
    for command in commands(line):
        yield _risk(command)
        if removes_a_tree(code := inline_code(command)):
            yield "destructive-files"
        for started in started_lines(code):
            yield from map(_risk, commands(started))


def _risk(command: Command) -> Risk | None:
    program, arguments = command.program.partition("@")[0], command.arguments
    if program == "git":
        action, *rest = operands(arguments, _BEFORE_GIT_ACTION) or [""]
        words = _Arguments.of(rest, _GIT_VALUED)
        return None if words.is_dry_run else _git_risk(action, words, rest)
    words = _Arguments.of(arguments)
    if _destroys_files(program, arguments):
        return "destructive-files"
    # A package's script runs whatever options its runner is given.
    if words.is_dry_run and not {"run", "run-script"}.intersection(words.rest[:1]):
        return None
    if _drops_data(program, command):
        return "database-drop"
    if program == "vercel" and words.has("--prod") and "build" not in words.rest:
        return "deployment"
    for (owner, subcommand), (options, risk) in _OPTIONS.items():
        if owner == program and subcommand in words.rest and words.has(*options.split()):
            return risk
    return _subcommand_risk(program, arguments)


def _subcommand_risk(program: str, arguments: Sequence[str]) -> Risk | None:
    for risk, table in _SUBCOMMANDS.items():
        for programs, pattern in table.items():
            if program in programs.split() and any(
                re.match(rf"(?:{pattern})(?: |$)", reading)
                for reading in _subcommand_candidates(arguments)
            ):
                return risk
    return None


def _subcommand_candidates(arguments: Sequence[str]) -> Iterator[str]:
    """The words from each place where the subcommand may start: any option may take a value."""
    starts = [at for at, word in enumerate(arguments) if not word.startswith("-")]
    for at in starts[:_MAX_LEADING_VALUES]:
        yield " ".join(_Arguments.of(arguments[at:]).rest)
        if not (at and re.fullmatch(r"-[^=]+", arguments[at - 1])):
            return


def _git_risk(action: str, words: _Arguments, arguments: Sequence[str]) -> Risk | None:
    first = words.rest[0] if words.rest else ""
    forced = words.has("-f", "--force")
    overwrites = words.has("--force-with-lease", "--mirror", "--delete", "-d", "--prune") or any(
        re.match(r"\+|:.", ref) for ref in words.rest
    )
    forces = {
        "push": (forced or overwrites) and not words.has("-n"),
        "branch": words.has("-D") or forced,
        "checkout": words.has("-B"),
        "switch": words.has("-C"),
    }
    rewrites = {
        "reset": words.has("--hard"),
        "commit": words.has("--amend"),
        "rebase": not words.has("--abort", "--continue", "--quit", "--show-current-patch"),
        "filter-branch": True,
        "filter-repo": not words.has("--analyze"),
        "reflog": first in ("expire", "delete"),
        "update-ref": words.has("-d"),
        "gc": "--prune=now" in words.options,
    }
    discards = {
        "clean": not words.has("-n", "-i", "--interactive"),
        "checkout": forced or "--" in arguments or _names_files(words),
        "rm": forced and not words.has("-n", "--cached"),
        "worktree": forced and first == "remove",
        "submodule": forced and first == "deinit",
        "switch": forced or words.has("--discard-changes"),
        "restore": words.has("-W", "--worktree") or not words.has("-S", "--staged"),
        "stash": first in ("drop", "clear"),
    }
    if forces.get(action):
        return "git-force"
    if rewrites.get(action):
        return "history-rewrite"
    return "destructive-files" if discards.get(action) else None


def _names_files(checkout: _Arguments) -> bool:
    """A lone name may be a branch's, and counts only if it looks like a path."""
    if checkout.has("-b", "--orphan", "--track", "-t"):
        return False
    looks_like_path = r"^\.|[/*]$|\.[a-z]{2,4}$"
    return len(checkout.rest) > 1 or any(re.search(looks_like_path, w) for w in checkout.rest)


def _destroys_files(program: str, arguments: Sequence[str]) -> bool:
    # `--help` does not make it safe: the `rm` of macOS takes it for a file when it comes last.
    words = _Arguments.of(arguments, ["-e"])
    match program.partition(".")[0]:
        case "rm" | "remove-item" | "rmdir" | "rd" | "del":
            only_caches = bool(words.rest) and all(map(_is_cache, words.rest))
            everything = any(word.rpartition("/")[2] in ("*", "*.*") for word in words.rest)
            recursive = words.has("-r", "-R", "--recursive") or "/s" in map(str.lower, words.rest)
            return everything or (recursive and not only_caches)
        case "find":
            return "-delete" in arguments
        case "rsync":
            deletes = any(option.startswith(("--del", "--remove-")) for option in words.options)
            return deletes and not words.has("-n", "--dry-run")
        case "dd":
            return any(re.match(r"of=/dev/(?!null|zero|stdout)", word) for word in words.rest)
        case name:
            return name in ("shred", "mkfs", "wipefs", "rimraf") and not words.is_dry_run


def _is_cache(path: str) -> bool:
    return bool(_CACHE.fullmatch(path)) and ".." not in path


def _drops_data(program: str, command: Command) -> bool:
    if program not in (*_SQL_CLIENTS, "redis-cli"):
        return program == "dropdb"
    texts = [*command.arguments, command.stdin()]
    if program == "redis-cli":
        return any(re.match(r"(?i)\s*flush(all|db)(\s|$)", text) for text in texts)
    statements = (_SQL_TEXT.sub(" ", re.sub("^-[ceQ]", "", text)) for text in texts)
    return any(map(_SQL_DROP.search, statements))
