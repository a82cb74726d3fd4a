"""`.ues/state.json`: what was chosen and made. It never names a file to write or delete."""

from pathlib import Path

from pydantic import ConfigDict

from ues.documents import Document
from ues.errors import InputError, NewerFormatError
from ues.ocskill import marks
from ues.records import Record

PACKAGE = "pytest-ues"
SCHEMA_VERSION = 1


class ForeignStateError(InputError):
    """The state is another package's, or unreadable."""


class State(Record):
    model_config = ConfigDict(extra="ignore")

    schema_version: int = SCHEMA_VERSION
    package: str = PACKAGE
    version: str | None = None
    config_dir: str | None = None
    installed_at: str | None = None
    open_code_major: int | None = None
    skills: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    chosen_skills: tuple[str, ...] = ()
    """Names and globs. Empty means every skill, those of later versions too."""
    made_folders: tuple[str, ...] = ()
    """Folders that install created. Remove deletes one only if it is empty and held our file."""

    @property
    def text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


def read_state(file: Path) -> State | None:
    if not file.exists():
        return None
    try:
        if not file.is_file():
            raise InputError(file, "is not a file")
        document = Document.load(file)
        data = document.data if isinstance(document.data, dict) else {}
        if data.get("package") in marks.PACKAGES:
            return State(package=data["package"], version=str(data.get("version")))
        if data.get("package") != PACKAGE:
            raise InputError(file, f"belongs to the package {data.get('package')!r:.60}")
        document.refuse_newer("schemaVersion", SCHEMA_VERSION)
        return document.validate(State)
    except NewerFormatError:
        raise
    except InputError as error:
        cause = f"{error.cause}; --force goes on, and keeps this file"
        raise ForeignStateError(file, cause, line=error.line, place=error.place) from error
