"""Runs git, unswayed by the variables of a hook or a shell that started us."""

import os
import subprocess
from pathlib import Path

from ues.errors import UesError


class GitError(UesError):
    """git is missing, or a command of it failed."""


def git(
    *arguments: str | Path,
    cwd: Path,
    stdin: bytes = b"",
    accept: range = range(1),
    timeout: float | None = None,
    **variables: str | Path,
) -> subprocess.CompletedProcess[bytes]:
    """`accept` holds the exit codes that are an answer and not a fault."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    env |= {name: str(value) for name, value in variables.items()}
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=cwd, env=env, input=stdin, capture_output=True, timeout=timeout
        )
    except OSError as error:
        raise GitError(f"git cannot be run in {cwd}: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git took more than {timeout} s in {cwd}") from error
    if done.returncode not in accept:
        cause = done.stderr.decode(errors="replace").strip()[-400:]
        raise GitError(f"git {arguments[0]} failed in {cwd}: {cause or done.returncode}")
    return done


def split_paths(output: bytes) -> list[str]:
    return [os.fsdecode(path) for path in output.split(b"\0") if path]


def joined_paths(paths: list[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def untracked_paths(folder: Path, *, ignored: bool = False) -> list[str]:
    """The files under `folder` that git neither tracks nor ignores.

    With `ignored`, those that it ignores too, and a wholly untracked folder stands for its files.
    """
    which = ["--directory", "--no-empty-directory"] if ignored else ["--exclude-standard"]
    listed = git("ls-files", "-z", "--others", *which, cwd=folder).stdout
    return [name.removesuffix("/") for name in split_paths(listed)]
