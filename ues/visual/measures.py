"""The numbers of a spec: lengths, and measures that are a number or a range."""

import math
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from ues.visual.box import plain


def _number(value: object) -> float:
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        try:
            if math.isfinite(number := float(value)):
                return int(number) if number.is_integer() else number
        except (ValueError, OverflowError):
            pass
    raise ValueError(f"should be a number, not {value!r:.60}")


def _length(value: object) -> float:
    if (number := _number(value)) < 0:
        raise ValueError(f"should be 0 or more, not {number}")
    return number


def _measure(value: object) -> float | tuple[float, float]:
    if not isinstance(value, list | tuple):
        return _number(value)
    if len(value) != 2 or _number(value[0]) > _number(value[1]):
        raise ValueError(f"a range should be [min, max], not {value!r:.60}")
    return _number(value[0]), _number(value[1])


_AS_WRITTEN = PlainSerializer(lambda value: value)
Length = Annotated[float, PlainValidator(_length, float), _AS_WRITTEN]
_NumberOrRange = float | tuple[float, float]
Measure = Annotated[_NumberOrRange, PlainValidator(_measure, _NumberOrRange), _AS_WRITTEN]
"""A number, give or take a tolerance, or an inclusive range with none."""


def allowed_range(measure: Measure, tolerance: float) -> tuple[float, float]:
    return measure if isinstance(measure, tuple) else (measure - tolerance, measure + tolerance)


def describe_measure(measure: Measure, tolerance: float) -> str:
    if isinstance(measure, tuple):
        return f"{plain(measure[0])} to {plain(measure[1])}"
    return f"{plain(measure)} ± {plain(tolerance)}"
