"""Times in a case, which have to rise."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from mechanobio.core.keys import Key
from mechanobio.core.tables import Fault, NotNegative, Table
from mechanobio.core.units import Time

MOST_TIMES = 10_000

Moment = Annotated[Time, NotNegative]


class Schedule(Table):
    """A table with `times`, which have to rise and arrive in days. `Job.run` takes it whole."""

    times: Annotated[tuple[Moment, ...], Field(min_length=1, max_length=MOST_TIMES)]

    def faults(self) -> Iterator[Fault]:
        return out_of_order(self.times, ("times",))


def out_of_order(
    times: Sequence[float], before: Key, after: Key = (), unit: str = "day"
) -> Iterator[Fault]:
    for index, (earlier, later) in enumerate(pairwise(times), start=1):
        if later <= earlier:
            yield (
                (*before, index, *after),
                f"should be later than the one before it, {earlier:g} {unit}",
            )
