"""Which shell commands a person should approve first. It prevents accidents, and is no sandbox."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from ues.hosts.shell.parsing import Command, TooDeepError, commands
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
        "npm pnpm yarn bun lerna": "publish|unpublish|npm publish|run (publish|release)",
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
        "gcloud": r"(\S+ ){1,2}deploy",
        "aws": "cloudformation (deploy|delete-stack|update-stack)|ecs update-service",
        "npm pnpm yarn bun make just": r"(run )?deploy([:-]\S+)?",
    },
    "database-drop": {
        "prisma": "migrate reset",
        "rails rake": r"db:(drop|reset|purge)\S*",
        "manage.py django-admin": "flush|reset_db",
        "artisan": "migrate:(fresh|reset)|db:wipe",
        "supabase": "db reset",
        "mysqladmin": "drop",
    },
}
"""Programs, and a pattern for the words that follow them, options aside."""
_VALUED = (
    "-C -c -n -f -p -u -h -w -F --namespace --context --kubeconfig --kube-context --prefix --cwd "
    "--filter --workspace --registry --profile --region --project --git-dir --work-tree"
)
_SQL_CLIENTS = ("psql", "mysql", "mariadb", "sqlite3", "sqlcmd", "duckdb", "mongo", "mongosh")
_SQL_TEXT = re.compile(r"'[^']*'|/\*.{0,2000}?\*/|--\s[^\n]*", re.DOTALL)
_SQL_DROP = re.compile(
    r"\bdrop\s+(database|schema|table)\b|\btruncate\s+[\w\"`]|\.drop(Database)?\("
    r"|\bdelete\s+from\s+[^\s;]+\s*(;|\Z)",
    re.IGNORECASE,
)
# Tools make these again, and nobody keeps work in them. `build` and `dist` may hold anything.
_CACHE = re.compile(
    r"([\w.@+-]+/)*(node_modules|__pycache__|\.(pytest|mypy|ruff)_cache|\.(tox|nox|next|nuxt|turbo))/?"
)
_GIT_VALUED = ("-m", "--message", "-F", "-o", "--push-option", "-e", "--exclude")


@dataclass(frozen=True)
class _Words:
    """A command's arguments, as options and the rest."""

    options: Sequence[str]
    rest: Sequence[str]

    @classmethod
    def of(cls, arguments: Sequence[str], valued: Sequence[str] = ()) -> "_Words":
        before = list(takewhile("--".__ne__, arguments))
        own = [
            word for word, last in zip(before, ["", *before], strict=False) if last not in valued
        ]
        rest = [word for word in own if not word.startswith("-")]
        options = [word for word in own if word.startswith("-")]
        return cls(options, [*rest, *arguments[len(before) + 1 :]])

    def has(self, *names: str) -> bool:
        """A short option also counts in a cluster, and a long one with a value."""
        given = {option.partition("=")[0] for option in self.options}
        clusters = (option for option in self.options if re.fullmatch(r"-[A-Za-z]+", option))
        given |= {f"-{letter}" for cluster in clusters for letter in cluster[1:]}
        return not given.isdisjoint(names)

    @property
    def only_tells(self) -> bool:
        return any(
            re.fullmatch(r"--help|--dry-run(=client|=server|=true)?", o) for o in self.options
        )


def risk_of(line: str) -> Risk | None:
    """The class of the first risky command in a command line."""
    try:
        return next(filter(None, map(_risk, commands(line))), None)
    except TooDeepError:
        return "unreadable"


def _risk(command: Command) -> Risk | None:
    program, arguments = command.program.partition("@")[0], command.arguments
    if program == "git":
        action, *rest = operands(arguments, _VALUED.replace(" -p ", " ")) or [""]
        words = _Words.of(rest, _GIT_VALUED)
        return None if words.only_tells else _git_risk(action, words, rest)
    words = _Words.of(arguments)
    if words.only_tells:
        return None
    if _destroys_files(program, words):
        return "destructive-files"
    if _drops_data(program, command):
        return "database-drop"
    if program == "vercel" and words.has("--prod") and not words.rest:
        return "deployment"
    return _subcommand_risk(program, words.rest, _Words.of(arguments, _VALUED.split()).rest)


def _subcommand_risk(program: str, *readings: Sequence[str]) -> Risk | None:
    """Whether an option takes a value differs by program, so both readings are tried."""
    for risk, table in _SUBCOMMANDS.items():
        for programs, pattern in table.items():
            if program in programs.split() and any(
                re.match(rf"(?:{pattern})(?: |$)", " ".join(words)) for words in readings
            ):
                return risk
    return None


def _git_risk(action: str, words: _Words, arguments: Sequence[str]) -> Risk | None:
    first = words.rest[0] if words.rest else ""
    forced = words.has("-f", "--force")
    overwrites = words.has("--force-with-lease", "--mirror", "--delete", "-d", "--prune") or any(
        re.match(r"\+|:.", ref) for ref in words.rest
    )
    forces = {
        "push": (forced or overwrites) and not words.has("-n"),
        "branch": words.has("-D") or forced,
    }
    rewrites = {
        "reset": words.has("--hard"),
        "commit": words.has("--amend"),
        "rebase": not words.has("--abort", "--continue", "--quit", "--show-current-patch"),
        "filter-branch": True,
        "filter-repo": not words.has("--analyze"),
        "reflog": first in ("expire", "delete"),
        "update-ref": words.has("-d"),
    }
    discards = {
        "clean": forced and not words.has("-n"),
        "checkout": forced or "--" in arguments or "." in words.rest,
        "switch": forced or words.has("--discard-changes"),
        "restore": words.has("-W", "--worktree") or not words.has("-S", "--staged"),
        "stash": first in ("drop", "clear"),
    }
    if forces.get(action):
        return "git-force"
    if rewrites.get(action):
        return "history-rewrite"
    return "destructive-files" if discards.get(action) else None


def _destroys_files(program: str, words: _Words) -> bool:
    match program.partition(".")[0]:
        case "rm":
            only_caches = bool(words.rest) and all(map(_is_cache, words.rest))
            return words.has("-r", "-R", "--recursive") and not only_caches
        case "find":
            return "-delete" in words.options
        case "rsync":
            return any(option.startswith("--del") for option in words.options) and not words.has(
                "-n"
            )
        case "dd":
            return any(re.match(r"of=/dev/(?!null|zero|stdout)", word) for word in words.rest)
        case name:
            return name in ("shred", "mkfs", "wipefs", "rimraf")


def _is_cache(path: str) -> bool:
    return bool(_CACHE.fullmatch(path)) and ".." not in path


def _drops_data(program: str, command: Command) -> bool:
    if program not in (*_SQL_CLIENTS, "redis-cli"):
        return program == "dropdb"
    texts = [*command.arguments, command.stdin()]
    if program == "redis-cli":
        return any(re.match(r"(?i)\s*flush(all|db)(\s|$)", text) for text in texts)
    return any(_SQL_DROP.search(_SQL_TEXT.sub(" ", text.removeprefix("-c"))) for text in texts)
