"""The parts of a Harbor task's `task.toml` that decide how it runs."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ues.documents import Document
from ues.errors import InputError
from ues.files import read_text

_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}

Seconds = Annotated[float, Field(gt=0)]


class _Table(BaseModel):
    """Another tool's file, so keys that we do not read are no fault."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class _Phase(_Table):
    network_mode: Literal["public", "no-network", "allowlist"] | None = None
    allowed_hosts: tuple[str, ...] = ()


class Healthcheck(_Table):
    command: str
    interval_sec: float = Field(default=5, ge=0)
    timeout_sec: Seconds = 30
    start_period_sec: float = Field(default=0, ge=0)
    retries: int = Field(default=3, ge=0)


class Server(_Table):
    name: str
    transport: str = "sse"
    url: str | None = None
    command: str | None = None
    args: tuple[str, ...] = ()
    headers: dict[str, str] = Field(default_factory=dict)


class Environment(_Phase):
    build_timeout_sec: Seconds = 600
    docker_image: str | None = Field(default=None, pattern=r"^\w\S*$")
    os: str = "linux"
    cpus: float | None = Field(default=None, ge=0)
    memory_mb: int | None = Field(default=None, ge=0)
    memory: str | None = Field(default=None, pattern=r"^\d+(\.\d+)?[KMGkmg]$")
    gpus: int | None = None
    tpu: dict[str, Any] | None = None
    mcp_servers: tuple[Server, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    skills_dir: str | None = None
    healthcheck: Healthcheck | None = None
    workdir: str | None = Field(default=None, pattern="^/")
    allow_internet: bool = True

    @property
    def megabytes(self) -> int | None:
        if self.memory and not self.memory_mb:
            return round(float(self.memory[:-1]) * _MEGABYTES[self.memory[-1].upper()])
        return self.memory_mb

    @property
    def network(self) -> str:
        return self.network_mode or ("public" if self.allow_internet else "no-network")


class Agent(_Phase):
    timeout_sec: Seconds | None = None
    user: str | None = None


class Verifier(_Phase):
    timeout_sec: Seconds = 600
    user: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    environment_mode: str | None = None
    environment: dict[str, Any] | None = None
    collect: tuple[Any, ...] = ()


class Solution(_Table):
    env: dict[str, str] = Field(default_factory=dict)


class Config(_Table):
    metadata: dict[str, Any] = Field(default_factory=dict)
    environment: Environment = Environment()
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    solution: Solution = Solution()
    steps: tuple[Any, ...] = ()

    @property
    def allowed_urls(self) -> tuple[str, ...] | None:
        """All that the task may reach; None if its network is open."""
        if self.environment.network == "public":
            return None
        hosts = self.environment.allowed_hosts
        return tuple(f"{scheme}://{host}" for host in hosts for scheme in ("http", "https"))

    def unsupported(self, folder: Path) -> Iterator[str]:
        """What the task needs and UES lacks. Running without it would measure another task."""
        environment, verifier = self.environment, self.verifier
        for file in sorted(folder.glob("environment/*compose.y*ml")):
            yield f"Docker Compose (environment/{file.name})"
        phases = {phase.network_mode for phase in (self.agent, verifier)} - {None}
        has_own_hosts = self.agent.allowed_hosts or verifier.allowed_hosts
        needs = {
            "several steps ([[steps]])": self.steps,
            f"a {environment.os} container": environment.os.lower() != "linux",
            "a GPU or TPU": environment.gpus or environment.tpu,
            "a separate container for its verifier": verifier.environment is not None
            or verifier.environment_mode == "separate",
            "[[verifier.collect]]": verifier.collect,
            "another network for each phase": phases - {environment.network} or has_own_hosts,
            "patterns or ranges in allowed_hosts": any(
                re.search(r"[*/:]", host) for host in environment.allowed_hosts
            ),
            "an MCP server over SSE": any(s.transport == "sse" for s in environment.mcp_servers),
        }
        yield from (what for what, is_needed in needs.items() if is_needed)


def load_config(file: Path) -> tuple[Document, Config]:
    try:
        document = Document(file, tomllib.loads(read_text(file)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(file, f"not valid TOML: {error}") from error
    return document, document.validate(Config)
