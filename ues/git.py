"""Runs git, unswayed by the variables of a hook or a shell that started us."""

import os
import subprocess
from functools import partial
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


def repository_root(folder: Path) -> Path:
    """The top of the repository that holds `folder`, or else `folder`. It does not run git."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def commit_of(ref: str, folder: Path) -> str:
    """The commit that a user's ref names. A CI checkout has branches only as `origin/NAME`."""
    for name in (ref, f"origin/{ref}"):
        arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if commit := git(*arguments, cwd=folder, accept=range(2)).stdout.decode().strip():
            return commit
    raise GitError(f"{ref!r} is no branch, tag or commit here; in a shallow clone, fetch it first")


def export_files(commit: str, folder: Path, target: Path, suffixes: tuple[str, ...] = ()) -> None:
    """Write the files that `folder` had at a commit into `target`, leaving the repository as it is.

    With `suffixes`, only those files and the symbolic links. Unlike `git archive`, it includes
    files that are marked `export-ignore`.
    """
    rows = git("ls-tree", "-r", "-z", commit, cwd=folder).stdout.split(b"\0")
    endings = tuple(suffix.encode() for suffix in suffixes or ("",))
    chosen = [row for row in rows if row.startswith(b"120000") or row.lower().endswith(endings)]
    listed = b"".join(row + b"\0" for row in chosen if row)
    directory = os.fsdecode(git("rev-parse", "--absolute-git-dir", cwd=folder).stdout.rstrip(b"\n"))
    target.mkdir(parents=True, exist_ok=True)
    index = target.with_name(f"{target.name}.index")
    run = partial(git, cwd=target, GIT_DIR=directory, GIT_WORK_TREE=target, GIT_INDEX_FILE=index)
    run("-c", "core.splitIndex=false", "update-index", "-z", "--index-info", stdin=listed)
    run("-c", "core.sparseCheckout=false", "checkout-index", "--all")
    index.unlink(missing_ok=True)
