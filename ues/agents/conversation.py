"""A conversation that lasts for several runs of an agent, one for each message of the user."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ues.agents.receipt import Receipt
from ues.models.endpoint_usage import Usage
from ues.walking import walk


@dataclass
class Conversation:
    """Pass the same one in each `RunRequest`. Only the agent changes it."""

    folder: Path
    """Empty at first, and out of the agent's reach."""
    turn: int = 1
    id: str | None = None
    """The client's own name for it."""
    usage: Usage | None = None
    cost_usd: float | None = None

    def new_home(self) -> Path:
        """An empty home at the same path. Settings that the agent planted must not last."""
        home = self.folder / "home"
        if home.exists():
            home.rename(self._earlier_home(self.turn - 1))
        home.mkdir()
        return home

    def restore(self, home: Path, globs: Sequence[str]) -> None:
        """Bring over the client's record of the conversation from the last turn's home."""
        if self.turn == 1:
            return
        earlier = self._earlier_home(self.turn - 1)
        for name in _plain_files(earlier, globs):
            # The journal of a new SQLite file would damage the one that replaces it.
            (home / f"{name}-wal").unlink(missing_ok=True)
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(earlier / name, home / name)

    def end_turn(self, receipt: Receipt, session_id: str | None) -> None:
        self.turn += 1
        self.id = session_id
        if receipt.usage:
            self.usage = receipt.usage.plus(self.usage)
        if receipt.cost_usd:
            self.cost_usd = receipt.cost_usd + (self.cost_usd or 0)

    def _earlier_home(self, turn: int) -> Path:
        return self.folder / f"home-{turn}"


def _plain_files(home: Path, globs: Sequence[str]) -> Iterator[str]:
    """No link, which could lead our copy out of the sandbox."""
    for name, entry in walk(home, skip=()):
        if entry.is_file(follow_symlinks=False) and any(fnmatchcase(name, glob) for glob in globs):
            yield name
