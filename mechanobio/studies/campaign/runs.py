"""The results of a campaign."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

import numpy as np
import xarray as xr

from mechanobio.core.bounds import OutputBounds
from mechanobio.core.errors import ComputationError, InputError, suggest
from mechanobio.studies.campaign.alignment import stacked
from mechanobio.studies.campaign.space import Space
from mechanobio.surrogates.arrays import Array

FEWEST_RUNS = 3  # on a level, for a surrogate


@dataclass(frozen=True)
class Failure:
    level: str
    inputs: dict[str, float]
    message: str

    def __str__(self) -> str:
        where = ", ".join(f"{name} = {value:.5g}" for name, value in self.inputs.items())
        return f"{self.level} run at {where}: {self.message}"


@dataclass(frozen=True)
class Batch:
    """Finished runs of one level."""

    points: Array
    """A row for each run, and a column for each input."""
    results: list[xr.Dataset]

    def __len__(self) -> int:
        return len(self.results)

    @property
    def seconds(self) -> float:
        """Of computing, summed over the runs and their ranks."""
        return float(sum(result.attrs["seconds"] for result in self.results))

    def __getitem__(self, output: str) -> xr.DataArray:
        """One variable of every run, along a first dimension `run`."""
        variables = self.variables(output)
        return stacked(variables, variables[0])

    def variables(self, output: str) -> list[xr.DataArray]:
        for result in self.results:
            if output not in result.data_vars:
                known = map(str, result.data_vars)
                raise InputError(
                    f"{output!r} is not an output of the runs; {suggest(output, known)}"
                )
        return [result[output] for result in self.results]


@dataclass(frozen=True)
class Runs:
    space: Space
    levels: Mapping[str, Batch]
    """Cheapest first."""
    validation: Batch
    """Held-out runs of the finest of them."""
    failures: list[Failure]
    description: str
    """The case, or the function's source."""
    bounds: Mapping[str, OutputBounds] = field(default_factory=dict)
    noise: bool | Mapping[str, bool] | None = None
    """As it was declared, for all levels or by level."""
    method: str = "auto"
    """Of the surrogate that the study asks for."""

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(batch)} {level}" for level, batch in self.levels.items())
        return (
            f"<Runs: {counts}, {len(self.validation)} for validation, {len(self.failures)} failed>"
        )

    @property
    def seconds(self) -> float:
        """The cost of the runs that a surrogate is fitted to."""
        return sum(batch.seconds for batch in self.levels.values())

    @property
    def costs(self) -> Array:
        """For each level, the seconds of a new point, which is run on the levels below too."""
        return np.cumsum([batch.seconds / len(batch) for batch in self.levels.values()])

    @property
    def noise_by_level(self) -> list[bool | None]:
        noise = self.noise
        return [noise.get(level) if isinstance(noise, Mapping) else noise for level in self.levels]

    def values(self, output: str, *more: Batch) -> list[xr.DataArray]:
        """Each level's runs, and then those of further batches, with the finest level's labels."""
        batches = [*self.levels.values(), *more]
        variables = [variable for batch in batches for variable in batch.variables(output)]
        whole = stacked(variables, batches[len(self.levels) - 1].variables(output)[0])
        ends = accumulate(map(len, batches), initial=0)
        return [whole[start:stop] for start, stop in pairwise(ends)]

    def to_emukit(self, output: str) -> tuple[Array, Array]:
        """Emukit's `X` and `Y`, with a row for each run, cheapest level first.

        `X` has the inputs in their own units, and then the level from 0. `Y` has a column for
        each entry of the output.
        """
        from emukit.multi_fidelity.convert_lists_to_array import convert_xy_lists_to_arrays

        self.require(1)
        outputs = [each.values.reshape(len(each), -1) for each in self.values(output)]
        return convert_xy_lists_to_arrays([each.points for each in self.levels.values()], outputs)

    def summary_of_failures(self) -> str:
        if len(self.failures) == 1:
            return f"1 run failed, the {self.failures[0]}"
        return f"{len(self.failures)} runs failed, first the {self.failures[0]}"

    def failed_points(self, level: str) -> Array:
        rows = [list(each.inputs.values()) for each in self.failures if each.level == level]
        return np.reshape(rows, (len(rows), len(self.space)))

    def thinned(self, most: int) -> "Runs":
        """With no more than so many runs of each level, taken evenly through it."""
        levels = {}
        for level, batch in self.levels.items():
            rows = np.linspace(0, len(batch) - 1, min(most, len(batch))).round().astype(int)
            levels[level] = Batch(batch.points[rows], [batch.results[row] for row in rows])
        return replace(self, levels=levels)

    def require(self, count: int) -> None:
        """Raise unless so many runs finished on each level."""
        for level, batch in self.levels.items():
            failed = [failure for failure in self.failures if failure.level == level]
            if len(batch) < count and failed:
                raise ComputationError(
                    f"on level {level!r}, {len(batch)} runs finished and {len(failed)} failed, "
                    f"first the {failed[0]}"
                )
            if len(batch) < count:
                raise InputError(
                    f"runs.{level}: a surrogate needs at least {count}, not {len(batch)}"
                )
