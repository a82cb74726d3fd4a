"""Programs that run another command, and where in their arguments it starts."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

SHELLS = ("bash", "sh", "zsh", "dash", "ksh", "ash", "fish", "su")

_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "time": "-f -o",
    "nice": "-n --adjustment",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "exec": "-a",
    "xargs": "-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file",
    "timeout": "-k -s --kill-after --signal",
    "flock": "-w -E",
    "watch": "-n --interval",
    "ssh": "-b -c -D -E -F -i -J -l -L -m -o -p -R -S",
    "npx": "-p --package",
    "uvx": "--from --with -p --python",
    "uv run": "--with --extra --group --env-file --project --directory -p --python",
    "docker exec": "-e -u -w --env --user --workdir",
    "docker compose exec": "-e -u -w --env --user --workdir",
    "kubectl exec": "-c -n --container --namespace",
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox", "eval", "bunx"), ""),
    **dict.fromkeys(("poetry run", "pipenv run", "pipx run", "bundle exec", "npm exec"), ""),
    **dict.fromkeys(("pnpm exec", "pnpm dlx", "yarn dlx", "git submodule foreach"), ""),
}
"""Each with its options that take a value."""
_OWN_OPERAND = ("timeout", "flock", "ssh", "docker exec", "docker compose exec", "kubectl exec")
_JOIN_WORDS = ("eval", "ssh", "watch", "git submodule foreach")
_INTERPRETER = re.compile(r"python[\d.]*|php")
_ASSIGNMENT = re.compile(r"\w+=")


def carried_by(program: str, arguments: Sequence[str]) -> Iterator[Sequence[str] | str]:
    """What the program runs: words, or a line that a shell will parse."""
    if program in SHELLS or program in ("env", "flock"):
        letter = "S|--split-string" if program == "env" else "c[a-z]*|--command"
        own = arguments if program != "env" else list(takewhile(_is_setting, arguments))
        for at, word in enumerate(own):
            if re.fullmatch(rf"-[a-z]*{letter}", word):
                rest = operands(arguments[at + 1 :])
                yield " ".join(rest if program == "env" else rest[:1])
    if program == "find":
        for at, word in enumerate(arguments):
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                yield list(takewhile(lambda word: word not in (";", "+"), arguments[at + 1 :]))
    elif _INTERPRETER.fullmatch(program):
        yield operands(arguments, "-W -X")
    elif program != "command" or not {"-v", "-V"} & set(arguments[:1]):
        yield from _wrapped([program, *arguments])


def operands(words: Sequence[str], valued: str = "") -> Sequence[str]:
    """From the first word that is no option, nor the value of one in `valued`."""
    at, takes_value = 0, valued.split()
    while at < len(words) and words[at].startswith("-"):
        word = words[at]
        last_of_cluster = f"-{word[-1]}" if re.fullmatch(r"-[A-Za-z]{2,3}", word) else ""
        is_cluster = last_of_cluster in takes_value and word[:2] not in takes_value
        at += 2 if word in takes_value or is_cluster else 1
    return words[at:]


def _is_setting(word: str) -> bool:
    return word.startswith("-") or _ASSIGNMENT.match(word) is not None


def _wrapped(words: Sequence[str]) -> Iterator[Sequence[str] | str]:
    for length in (1, 2, 3):
        if (name := " ".join(words[:length])) in _WRAPPERS:
            rest = operands(words[length:], _WRAPPERS[name])
            if name in _OWN_OPERAND:
                rest = operands(rest[1:], _WRAPPERS[name])
            if name in _JOIN_WORDS:
                yield " ".join(rest) if rest or name != "ssh" else ["sh"]
            else:
                yield list(dropwhile(_ASSIGNMENT.match, rest))
            return
