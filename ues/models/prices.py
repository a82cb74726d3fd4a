"""Estimates what tokens cost, from the user's own prices or the list in genai-prices."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, RootModel

from ues.errors import UesError
from ues.models.endpoint_usage import Usage
from ues.models.providers import split_name
from ues.records import Record
from ues.settings import Project

CostSource = Literal["settings", "client", "price-list"]
Rate = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False)]

SET_A_PRICE = "give the model's price in the settings section 'prices'"
_SHORT_REQUEST_TOKENS = 100_000
"""No provider has its higher rate for long requests below this."""


class Price(Record):
    """In US dollars for a million tokens."""

    input: Rate
    """US dollars for a million input tokens."""
    output: Rate
    """US dollars for a million output tokens."""
    cached_input: Rate | None = None
    """For input that is read from the cache. By default the price of input."""
    cache_write: Rate | None = None
    """For input that is written to the cache. By default the price of input."""


class Prices(RootModel[dict[str, Price]]):
    """The settings section `prices`, by the model's name."""

    root: dict[str, Price] = Field(default_factory=dict)


@dataclass(frozen=True)
class Cost:
    usd: float
    source: CostSource


@dataclass(frozen=True)
class Pricing:
    prices: Prices
    base_url: str | None = None
    """A host's own prices apply, if it is on the list."""

    @classmethod
    def of(cls, project: Project, base_url: str | None = None) -> "Pricing":
        return cls(project.section("prices", Prices), base_url)

    def require(self, model: str) -> None:
        """Refuse a cap on cost for a model that has no price."""
        if self.cost(model, Usage(1000, 1000)) is None:
            raise UesError(f"the cap on cost cannot be kept for {model}: {SET_A_PRICE}")

    def rates(self, model: str | None) -> str:
        """For a million tokens of input, output, cached input and cache writes."""
        probes = (
            Usage(1000, 0),
            Usage(0, 1000),
            Usage(1000, 0, cached_input_tokens=1000),
            Usage(1000, 0, cache_write_tokens=1000),
        )
        costs = (self.cost(model, usage) for usage in probes)
        return "/".join(f"${cost.usd * 1000:g}" if cost else "?" for cost in costs)

    def cost(self, model: str | None, usage: Usage | None, *, is_sum: bool = False) -> Cost | None:
        """None for an unknown model. A sum of requests is priced as if each was a short one."""
        if not model or not usage:
            return None
        cached = usage.cached_input_tokens or 0
        written = min(usage.cache_write_tokens or 0, usage.input_tokens - cached)
        names = (model, split_name(model)[1], model.partition("/")[2])
        if own := next(filter(None, map(self.prices.root.get, names)), None):
            millionths = (
                (usage.input_tokens - cached - written) * own.input
                + cached * (own.input if own.cached_input is None else own.cached_input)
                + written * (own.input if own.cache_write is None else own.cache_write)
                + usage.output_tokens * own.output
            )
            return Cost(millionths / 1e6, "settings")
        parts = usage.input_tokens // _SHORT_REQUEST_TOKENS + 1 if is_sum else 1
        counts = (usage.input_tokens, cached, written, usage.output_tokens)
        listed = self._listed(model, *(tokens // parts for tokens in counts))
        return None if listed is None else Cost(listed * parts, "price-list")

    def _listed(
        self, model: str, read: int, cached: int, written: int, output: int
    ) -> float | None:
        import genai_prices

        usage = genai_prices.Usage(
            input_tokens=read,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            output_tokens=output,
        )
        for name, where in self._lookups(model):
            with suppress(LookupError, ValueError):
                # The list also has models whose price it does not know.
                total = genai_prices.calc_price(usage, name, **where).total_price
                return float(total) if total or name.endswith(":free") else None
        return None

    def _lookups(self, model: str) -> Iterator[tuple[str, dict[str, Any]]]:
        provider, name = split_name(model)
        name = name.partition("#")[0]
        if self.base_url:
            yield name, {"provider_api_url": self.base_url}
        if provider and provider.base_url:
            yield name, {"provider_id": provider.name}
        elif "/" in name:
            host, _, name = name.partition("/")
            yield name, {"provider_id": host}
        elif ":" not in name:  # A tag, as in deepseek-r1:8b, marks a model that the user serves.
            yield name, {}
