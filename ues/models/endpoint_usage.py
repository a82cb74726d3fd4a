"""Token counts, in one convention whatever the provider's habit."""

from dataclasses import dataclass

MAX_COUNT = 2**53
"""Past it, JSON's numbers are not exact."""


@dataclass(slots=True)  # A frozen one takes three times as long to make.
class Usage:
    """Cache reads and writes are part of input, and reasoning of output. None is not reported."""

    input_tokens: int
    output_tokens: int
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None

    @classmethod
    def reported(
        cls,
        input_tokens: object,
        output_tokens: object,
        cached_input_tokens: object = None,
        cache_write_tokens: object = None,
        reasoning_tokens: object = None,
    ) -> "Usage | None":
        """None unless these are counts. No request is empty, so an input of 0 is a placeholder."""
        read, written = count(input_tokens), count(output_tokens)
        if not read or written is None:
            return None
        cached = count(cached_input_tokens)
        cached = None if cached and cached > read else cached
        return cls(read, written, cached, count(cache_write_tokens), count(reasoning_tokens))

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, other: "Usage | None") -> "Usage":
        """A detail that either side lacks is unknown for the sum."""
        if other is None:
            return self
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            _sum(self.cached_input_tokens, other.cached_input_tokens),
            _sum(self.cache_write_tokens, other.cache_write_tokens),
            _sum(self.reasoning_tokens, other.reasoning_tokens),
        )


def count(value: object) -> int | None:
    """`value` if it is a whole number of zero or more."""
    if type(value) is int:
        return value if 0 <= value < MAX_COUNT else None
    return count(int(value)) if type(value) is float and value.is_integer() else None


def _sum(first: int | None, second: int | None) -> int | None:
    return None if first is None or second is None else first + second
