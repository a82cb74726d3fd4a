"""Reading and changing files, inside the workspace only."""

import codecs
import os
import re
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from ues.agents.builtin.tool import ToolError
from ues.context.repository.safety import MAX_FILE_BYTES, read_for_prompt
from ues.context.repository.walk import walk
from ues.errors import InputError, counted
from ues.files import MEGABYTE, read_bytes, write_atomically
from ues.paths import is_secret_path, resolve_for_model, resolve_inside

_SUGGESTED_FILES = 8
_SHOWN_LINES = 5
_MAX_PATH_CHARS = 1000
_MAX_COMPARED = 5000


class Files:
    """`root` is a real path. A link is followed only if it stays inside."""

    def __init__(self, root: Path, seen_as: Path | None = None) -> None:
        """`seen_as` is the root's path in the agent's shell."""
        self.root = root
        self._prefix = f"{(seen_as or root).as_posix()}/"

    def read(self, path: str, offset: int = 1, limit: int | None = None) -> str:
        self._refuse_folder(path)
        lines = re.findall(r".*\n|.+", self.text(path))
        if offset > max(len(lines), 1):
            raise ToolError(f"{path} has only {counted(len(lines), 'line')}")
        return "".join(lines[max(offset, 1) - 1 :][: limit if limit and limit > 0 else None])

    def write(self, path: str, content: str) -> str:
        file, data = self.locate(path), content.encode()
        if file.is_dir() or path.endswith("/"):
            raise ToolError(f"{path} is a folder: name a file in it")
        if len(data) > MAX_FILE_BYTES:
            raise ToolError(f"a file may have {MAX_FILE_BYTES // MEGABYTE} MB at most")
        if file.exists() and not (file.is_file() and os.access(file, os.W_OK)):
            raise ToolError(f"{path} is not a file that may be written")
        mode = file.stat().st_mode & 0o777 if file.exists() else None
        # Replaced rather than rewritten, so that a hard link cannot carry the change outside.
        write_atomically(file, data)
        if mode is not None:
            file.chmod(mode)
        return f"wrote {path}"

    def edit(self, path: str, old: str, new: str) -> str:
        text = self.text(path)
        if text.count("\r\n") * 2 > text.count("\n") and "\r" not in old + new:
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        if old == new:
            raise ToolError("old and new are the same, so nothing would change")
        if not old and text:
            raise ToolError("old is empty: give text that is in the file, or use write")
        if (found := text.count(old)) > 1:
            advice = "Give more of the text around it, in old and in new."
            raise ToolError(f"old is in {path} {found} times. {advice}{_lines_with(old, text)}")
        if not found:
            raise ToolError(f"old is not in {path}. Copy it exactly.{_nearest_line(old, text)}")
        self.write(path, self._byte_order_mark(path) + text.replace(old, new))
        return f"edited {path}"

    def text(self, path: str) -> str:
        if not os.path.lexists(self.locate(path)):
            raise ToolError(f"there is no file {path}; write creates one.{self.suggestion(path)}")
        try:
            return read_for_prompt(self.root, self._relative(path))
        except InputError as error:
            raise ToolError(f"{path} {error.cause}") from None

    def locate(self, path: str) -> Path:
        """The real place of `path`, which need not exist."""
        if not path or not path.isprintable() or len(path) > _MAX_PATH_CHARS:
            raise ToolError(f"{path!r:.80} is not a path.{self.suggestion('')}")
        path = self._relative(path)
        if path.startswith("~/") or not resolve_inside(self.root, path):
            name = PurePosixPath(path).name.strip(".") and PurePosixPath(path).name
            advice = f"Give a relative path, such as {name or '.'}."
            raise ToolError(f"{path} is outside the workspace. {advice}{self.suggestion(path)}")
        try:
            return resolve_for_model(self.root, path)
        except InputError as error:
            raise ToolError(f"{path} {error.cause}, and is off limits") from None

    def suggestion(self, path: str) -> str:
        """Weak models put a made-up folder before a name, so the name is tried first."""
        known = [name for name in walk(self.root) if not is_secret_path(name)]
        wanted = PurePosixPath(path.replace("\\", "/")).name.casefold()
        alike = [name for name in known if PurePosixPath(name).name.casefold() == wanted]
        if near := alike or get_close_matches(path, known[:_MAX_COMPARED], cutoff=0.75):
            return f" Did you mean {' or '.join(near[:3])}?"
        known.sort(key=lambda name: (name.startswith("."), name.count("/")))
        more = ", ..." if len(known) > _SUGGESTED_FILES else ""
        return f" Files here: {', '.join(known[:_SUGGESTED_FILES])}{more}" if known else ""

    def _relative(self, path: str) -> str:
        is_inside = f"{path}/".startswith(self._prefix)
        return (path[len(self._prefix) :] or ".") if is_inside else path

    def _refuse_folder(self, path: str) -> None:
        if os.path.isdir(folder := self.locate(path)):  # noqa: PTH112 - takes any name
            names = sorted(f"{e.name}/" if e.is_dir() else e.name for e in os.scandir(folder))
            raise ToolError(f"{path} is a folder. It holds: {', '.join(names[:200]) or 'nothing'}")

    def _byte_order_mark(self, path: str) -> str:
        return "\ufeff" if read_bytes(self.locate(path)).startswith(codecs.BOM_UTF8) else ""


def _lines_with(old: str, text: str) -> str:
    lines = [line[:200] for line in text.splitlines() if old in line][:_SHOWN_LINES]
    return "\n".join([" It is in these lines:", *lines]) if lines else ""


def _nearest_line(old: str, text: str) -> str:
    lines = {line.strip()[:200]: line[:200] for line in text.splitlines()[:_MAX_COMPARED]}
    first = old.strip().partition("\n")[0].strip()[:200]
    near = get_close_matches(first, lines, n=1, cutoff=0.5) if first else []
    return f" The nearest line is:\n{lines[near[0]]}" if near else ""
