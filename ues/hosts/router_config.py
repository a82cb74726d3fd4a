"""`<config>/.ues/router.json`: the switches of the OpenCode plugin."""

from pathlib import Path

from pydantic import Field

from ues.documents import Document
from ues.files import write_atomically
from ues.models.policy_location import config_folder
from ues.records import Record
from ues.routing.router import MAX_SKILLS

SCHEMA_VERSION = 1


class RouterConfig(Record):
    schema_version: int = Field(default=SCHEMA_VERSION, exclude=True)
    """Left out while it is 1, which ocskill can also read."""
    enabled: bool = True
    max_skills: int = Field(default=4, ge=1, le=MAX_SKILLS)
    short_tools: bool = True


def config_file() -> Path:
    return config_folder() / ".ues" / "router.json"


def read_config() -> RouterConfig:
    """The defaults, if there is no file."""
    if not config_file().exists():
        return RouterConfig()
    document = Document.load(config_file())
    document.refuse_newer("schemaVersion", SCHEMA_VERSION)
    return document.validate(RouterConfig)


def write_config(config: RouterConfig) -> None:
    # ocskill knows only the first two keys.
    text = config.model_dump_json(indent=2, exclude={"short_tools"} if config.short_tools else None)
    write_atomically(config_file().resolve(), text + "\n")  # It may be a link into dotfiles.
