"""The sandbox for a plan's checks, which run the code that an agent wrote.

The checks are the user's own commands. So they keep the user's environment and network, and can
read everything. Only their writes are confined.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ues.process import Finished, run_process
from ues.sandbox.policy import Policy
from ues.sandbox.selection import AUTO, NoSandboxError, choose_sandbox
from ues.workflow.settings import WorkflowSettings

# Below the home folder: where build tools and package managers keep what they can fetch again.
_CACHES = (
    *(".cache", "Library/Caches", ".ccache", ".npm", ".yarn", ".bun/install/cache"),
    *(".local/share/pnpm/store", "Library/pnpm/store", ".cargo/registry", ".cargo/git", "go/pkg"),
    *(".m2/repository", ".gradle", ".ivy2", ".sbt", ".nuget", ".dotnet", ".pub-cache"),
)
_CACHE_VARIABLES = (
    *("XDG_CACHE_HOME", "GOCACHE", "GOMODCACHE", "CARGO_TARGET_DIR", "GRADLE_USER_HOME"),
    *("npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR"),
)
_MADE_BY_THE_SANDBOX = ("proc", "dev")


@contextmanager
def sandboxed_check(
    settings: WorkflowSettings, project: Path, folder: Path, writable: Iterable[Path]
) -> Iterator[tuple[Callable[..., Finished], Mapping[str, str]]]:
    """Give a `run_process`, and its variables, for a check in the project or in a worktree."""
    try:
        sandbox = choose_sandbox(settings.check_sandbox)
    except NoSandboxError:
        if settings.check_sandbox != AUTO:
            raise
        sandbox = None
    if not (sandbox and sandbox.confines):
        yield run_process, os.environ
        return
    home = Path.home()
    everything = [path for path in Path("/").iterdir() if path.name not in _MADE_BY_THE_SANDBOX]
    caches = [home / name for name in _CACHES]
    caches += [Path(os.environ[name]) for name in _CACHE_VARIABLES if os.environ.get(name)]
    temporary = [Path(tempfile.gettempdir()), Path("/tmp"), Path("/var/tmp"), Path("/dev/shm")]
    # A cache inside the project is the user's copy, which a worktree's check must not change.
    shared = [path for path in (*caches, *temporary) if not path.resolve().is_relative_to(project)]
    granted = [project / path.expanduser() for path in settings.check_write_paths]
    with tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True) as scratch:
        (own_home := Path(scratch).resolve() / "home").mkdir()
        policy = Policy(
            workspace=folder,
            home=own_home,
            read=(*everything, home, project),
            write=(*shared, *granted, *writable),
        )
        with sandbox.open(policy) as box:
            yield box.run, {**os.environ, "TMPDIR": str(policy.tmp)}
