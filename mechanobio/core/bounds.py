"""The least and greatest value that an output can have."""

from math import inf

from mechanobio.core.errors import InputError

type OutputBounds = tuple[float | None, float | None]
"""None leaves an end open."""

UNBOUNDED = (-inf, inf)
NOT_NEGATIVE = (0.0, inf)
FRACTION = (0.0, 1.0)


def checked_bounds(bounds: OutputBounds, name: str) -> tuple[float, float]:
    try:
        low, high = (
            float(open_end if end is None else end)
            for end, open_end in zip(bounds, UNBOUNDED, strict=True)
        )
    except (TypeError, ValueError):
        low = high = 0
    if not low < high:
        raise InputError(
            f"{name} should be a rising (low, high) pair, with None for an open end, not {bounds!r}"
        )
    return low, high
