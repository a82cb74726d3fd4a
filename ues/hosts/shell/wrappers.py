"""Programs that run another command, and where in their arguments it starts."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

SHELLS = ("bash", "sh", "zsh", "dash", "ksh", "ash", "fish", "su", "source", ".")
FOUND_FILES = "*"
"""Stands for the arguments that `find` or `xargs` adds."""

_CONTAINER = "-e -p -u -v -w --env --env-file --name --network --user --volume --workdir"
_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir",
    "doas": "-u -C",
    "runuser": "-u -g",
    "env": "-u -C --unset --chdir",
    "time": "-f -o",
    "nice": "-n --adjustment",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "strace": "-e -o -p -s",
    "exec": "-a",
    "xargs": "-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file",
    "parallel": "-j -n",
    "timeout": "-k -s --kill-after --signal",
    "flock": "-w -E",
    "watch": "-n --interval",
    "ssh": "-b -c -D -E -F -i -J -l -L -m -o -p -R -S",
    "npx": "-p --package",
    "uvx": "--from --with -p --python",
    "uv run": "--with --extra --group --env-file --project --directory -p --python",
    "conda run": "-n -p --name --prefix",
    "kubectl exec": "-c -n --container --namespace",
    **dict.fromkeys(("docker exec", "docker container exec", "docker run"), _CONTAINER),
    **dict.fromkeys(("docker compose exec", "docker compose run"), _CONTAINER),
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox", "eval", "bunx"), ""),
    **dict.fromkeys(("caffeinate", "chroot", "taskset", "unshare", "trap"), ""),
    **dict.fromkeys(("poetry run", "pipenv run", "pipx run", "bundle exec", "npm exec"), ""),
    **dict.fromkeys(("pnpm exec", "pnpm dlx", "yarn dlx", "git submodule foreach"), ""),
    # Keywords are taken for programs where a line is read in pieces.
    **dict.fromkeys(("coproc", "if", "then", "elif", "else", "while", "until", "do", "{"), ""),
}
"""Each with its options that take a value."""
_BEFORE_SUBCOMMAND = "-C -f -n -p --context --env-file --file --namespace --profile --project-name"
_ALIASES = {"podman": "docker", "docker-compose": "docker compose", "oc": "kubectl"}
_OWN_OPERAND = ("timeout", "flock", "ssh", "chroot", "taskset", "docker ", "kubectl ")
_JOIN_WORDS = ("eval", "ssh", "watch", "trap", "git submodule foreach")
_RUN_THEIR_PACKAGES = ("pnpm", "yarn", "bun")
_LINE_OPTION = {
    **dict.fromkeys((*SHELLS, "flock", "script", "runuser"), r"-[A-Za-z]*c[A-Za-z]*|--command"),
    "npx": "-c|--call",
}
_REST_OPTION = {
    "env": r"-[a-z]*S|--split-string",
    "cmd": r"(?i)//?[ck]",
    **dict.fromkeys(("powershell", "pwsh"), r"(?i)-c(ommand)?"),
}
"""After the first kind of option one word is a command line; after the second, all the rest."""
_RUNS_ON_FOUND = {"find": ("-exec", "-execdir", "-ok", "-okdir"), "fd": ("-x", "-X", "--exec")}
_INTERPRETER = re.compile(r"py|python[\d.]*|php")
_ASSIGNMENT = re.compile(r"\w+=")


def wrapped_commands(program: str, arguments: Sequence[str]) -> Iterator[Sequence[str] | str]:
    """What the program runs: words, or a line that a shell will parse."""
    if option := _LINE_OPTION.get(program) or _REST_OPTION.get(program):
        words = [part for word in arguments for part in _split_option(word)]
        at = next((at for at, word in enumerate(words) if re.fullmatch(option, word)), None)
        if at is not None:
            rest = operands(words[at + 1 :], "-o -O")
            yield " ".join(rest if program in _REST_OPTION else rest[:1])
    if program in _RUNS_ON_FOUND:
        for word in (unread := iter(arguments)):
            if word in _RUNS_ON_FOUND[program]:
                yield [*takewhile(lambda word: word not in (";", "+"), unread), FOUND_FILES]
    elif _INTERPRETER.fullmatch(program):
        yield operands(arguments, "-W -X")
    elif program != "command" or not {"-v", "-V"} & set(arguments[:1]):
        yield from _wrapped(_ALIASES.get(program, program), arguments)


def operands(words: Sequence[str], valued: str = "") -> Sequence[str]:
    """The words after the leading options. The options in `valued` take a value."""
    at, takes_value = 0, valued.split()
    while at < len(words) and words[at].startswith("-"):
        word = words[at]
        last_of_cluster = f"-{word[-1]}" if re.fullmatch(r"-[A-Za-z]{2,4}", word) else ""
        is_cluster = last_of_cluster in takes_value and word[:2] not in takes_value
        at += 2 if word in takes_value or is_cluster else 1
    return words[at:]


def _split_option(word: str) -> Sequence[str]:
    """Separate an option from a value that is joined to it."""
    joined = re.fullmatch(r"(--[\w-]+=|-S)(.+)", word, re.DOTALL)
    return (joined[1].removesuffix("="), joined[2]) if joined else (word,)


def _wrapped(name: str, rest: Sequence[str]) -> Iterator[Sequence[str] | str]:
    if name in _RUN_THEIR_PACKAGES:
        yield operands(rest)
    while name not in _WRAPPERS:
        if not any(wrapper.startswith(f"{name} ") for wrapper in _WRAPPERS):
            return
        subcommand, *rest = operands(rest, _BEFORE_SUBCOMMAND) or [""]
        name = f"{name} {subcommand}"
    rest = operands(rest, _WRAPPERS[name])
    if name.startswith(_OWN_OPERAND):
        rest = operands(rest[1:], _WRAPPERS[name])
    if not rest and name in ("ssh", "sudo"):
        yield ["sh"]
    elif name in _JOIN_WORDS:
        yield " ".join(rest)
    else:
        added = [FOUND_FILES] if name in ("xargs", "parallel") else []
        yield [*dropwhile(_ASSIGNMENT.match, rest), *added]
