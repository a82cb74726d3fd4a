"""Reading and changing the files of a container, which only its own commands can reach."""

from ues.agents.builtin.files import Files
from ues.agents.builtin.tool import ToolError
from ues.context.repository.safety import MAX_FILE_BYTES
from ues.process import Finished
from ues.sandbox.backend import Box

_SECONDS = 60
_READ = 'if [ -d "$1" ]; then echo "it holds: $(ls -Ap -- "$1")" >&2; exit 1; fi; cat -- "$1"'
_WRITE = 'mkdir -p -- "$(dirname -- "$1")" && cat > "$1"'


class ContainerFiles(Files):
    """Any path of the container may be used, as in its shell."""

    def __init__(self, box: Box) -> None:
        super().__init__(box.policy.workspace)
        self._box = box

    def text(self, path: str) -> str:
        text = self._run(_READ, path).stdout.text
        if "\0" in text or "\ufffd" in text:
            raise ToolError(f"{path} is not UTF-8 text")
        return text

    def write(self, path: str, content: str) -> str:
        self._run(_WRITE, path, content.encode())
        return f"wrote {path}"

    def _run(self, script: str, path: str, stdin: bytes = b"") -> Finished:
        command = ["/bin/sh", "-c", script, "sh", path]
        done = self._box.run(
            command,
            env={},
            stdin=stdin,
            timeout=_SECONDS,
            output_limit=MAX_FILE_BYTES,
            keep_bytes=2 * MAX_FILE_BYTES,
        )
        if done.exit_code != 0:
            cause = done.stderr.text.strip()[:4000] or done.last_error_line
            raise ToolError(f"{path} cannot be used as a file: {cause}")
        return done

    def _refuse_folder(self, path: str) -> None:
        """`text` does."""

    def _byte_order_mark(self, path: str) -> str:
        """`text` keeps it."""
        return ""
