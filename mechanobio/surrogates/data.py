"""A user's arrays: checked, scaled to the unit cube, and with exact repeats merged."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mechanobio.core.bounds import UNBOUNDED, OutputBounds, checked_bounds
from mechanobio.core.errors import InputError
from mechanobio.core.uncertain import MOST_FITTED_RUNS, MOST_INPUTS
from mechanobio.surrogates.arrays import Array, matching_rows
from mechanobio.surrogates.structure import TrainingData

MOST_VALUES = 50_000_000  # of outputs, on one level
_LARGEST = 1e100  # a variance is its square, times a condition number
_BOUND_SLACK = 1e-4  # of the largest value: a solver's tolerance can take a run over a bound


@dataclass(frozen=True)
class Distinct:
    """One level's runs without their exact repeats."""

    runs: TrainingData
    rows: Array
    """For each of the user's rows, its row in `runs`."""
    conflict: tuple[int, int] | None
    """Two of the user's rows with the same inputs but other outputs."""


class Data:
    def __init__(
        self,
        inputs: Any,
        outputs: Any,
        bounds: ArrayLike | None,
        output_bounds: OutputBounds = UNBOUNDED,
    ) -> None:
        # A bare array is one level.
        inputs, outputs = ([each] if hasattr(each, "shape") else each for each in (inputs, outputs))
        if len(inputs) != len(outputs) or not len(inputs):
            raise InputError(
                f"inputs has {len(inputs)} levels and outputs has {len(outputs)}; "
                "give a list of each, cheapest first"
            )
        self.inputs = [_matrix(x, f"level {level}: inputs") for level, x in enumerate(inputs)]
        self.outputs = [_numbers(y, f"level {level}: outputs") for level, y in enumerate(outputs)]
        for level in range(len(inputs)):
            self._check_shapes(level)
        self.output_shape = self.outputs[-1].shape[1:]
        self.output_bounds = checked_bounds(output_bounds, "output_bounds")
        for level, y in enumerate(self.outputs):
            if (largest := np.abs(y).max()) and not 1 / _LARGEST < largest < _LARGEST:
                raise InputError(
                    f"level {level}: its largest output is {largest:.3g}, and a variance would be "
                    "out of range; give the outputs in another unit, or give their logarithms"
                )

        everywhere = np.vstack(self.inputs)
        self.given_bounds = None if bounds is None else _bounds(bounds, everywhere.shape[1])
        ranges = np.array([everywhere.min(axis=0), everywhere.max(axis=0)])
        ends: Array = ranges if self.given_bounds is None else self.given_bounds.T
        self.low, self.high = ends[0], ends[1]
        self.varying = np.ptp(everywhere, axis=0) > 1e-13 * np.abs(everywhere).max(axis=0)
        """An input that never varies says nothing, and is left out."""
        if not self.varying.any():
            raise InputError("level 0: too few points: every run has the same inputs")
        self.levels = [
            _distinct(self.scaled(x), y.reshape(len(y), -1))
            for x, y in zip(self.inputs, self.outputs, strict=True)
        ]

    def with_runs(self, inputs: list[Array], outputs: list[Array]) -> "Data":
        return Data(inputs, outputs, self.given_bounds, self.output_bounds)

    def of_outputs(self, columns: Array) -> "Data":
        """These of the flattened outputs."""
        return self.with_runs(
            self.inputs, [y.reshape(len(y), -1)[:, columns] for y in self.outputs]
        )

    def beyond_bounds(self, level: int) -> float | None:
        """An output of that level that its bounds rule out."""
        y = self.outputs[level].ravel()
        excess = np.abs(y - y.clip(*self.output_bounds))
        return y[excess.argmax()] if excess.max() > _BOUND_SLACK * np.abs(y).max() else None

    def points(self, x: ArrayLike) -> Array:
        """Points to predict at, as a checked matrix. A flat array is one point, if it can be."""
        points, width = _matrix(np.atleast_1d(x), "x"), self.low.size
        if np.ndim(x) == 1 and points.size == width:
            points = points.T
        if points.shape[1] != width:
            raise InputError(
                f"x has shape {np.shape(x)}, but the model has {width} inputs, a column each"
            )
        return points

    def scaled(self, points: Array) -> Array:
        return (points - self.low)[:, self.varying] / (self.high - self.low)[self.varying]

    def outside(self, points: Array) -> Array:
        """For each point and input, whether it is beyond the bounds or, with none, the runs.

        A Latin hypercube stops up to one cell short of its box, so that much is allowed.
        """
        cell = (
            0.0 if self.given_bounds is not None else min(1 / max(len(self.inputs[0]) - 2, 1), 0.1)
        )
        slack = cell * (self.high - self.low) + 1e-12 * np.maximum(
            np.abs(self.low), np.abs(self.high)
        )
        return (points < self.low - slack) | (points > self.high + slack)

    def _check_shapes(self, level: int) -> None:
        x, y, first_x, first_y = (
            self.inputs[level],
            self.outputs[level],
            self.inputs[0],
            self.outputs[0],
        )
        faults = {
            f"inputs has {len(x)} rows but outputs has {len(y)}": len(x) != len(y),
            "too few points: there are none": not y.size,
            f"inputs has {x.shape[1]} columns but level 0 has {first_x.shape[1]}": x.shape[1]
            != first_x.shape[1],
            f"each run's outputs have shape {y.shape[1:]}, but level 0's {first_y.shape[1:]}": (
                y.shape[1:] != first_y.shape[1:]
                and prod(y.shape[1:]) * prod(first_y.shape[1:]) != 1
            ),
            f"the limit is {MOST_FITTED_RUNS:,} runs, not {len(x):,}": len(x) > MOST_FITTED_RUNS,
            f"the limit is {MOST_INPUTS} inputs, not {x.shape[1]:,}": x.shape[1] > MOST_INPUTS,
            f"the limit is {MOST_VALUES:,} output values, not {y.size:,}": y.size > MOST_VALUES,
        }
        for fault, found in faults.items():
            if found:
                raise InputError(f"level {level}: {fault}")


def _numbers(values: ArrayLike, name: str) -> Array:
    try:
        array = np.asarray(values)
        array = array.astype(float, casting="unsafe" if array.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of real numbers: {error}") from None
    if not array.ndim:
        raise InputError(f"{name} is a single number; give a list with an array for each level")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0]
        kind = "NaN" if np.isnan(array[*place]) else "an infinity"
        raise InputError(f"{name} has {kind} in row {place[0]}")
    return array


def _matrix(values: ArrayLike, name: str) -> Array:
    array = _numbers(values, name)
    if array.ndim > 2:
        raise InputError(f"{name} has shape {array.shape}, and should have a row for each point")
    return array if array.ndim == 2 else array[:, None]


def _bounds(bounds: ArrayLike, inputs: int) -> Array:
    pairs = np.atleast_2d(_numbers(bounds, "bounds"))
    if pairs.shape not in ((1, 2), (inputs, 2)) or (pairs[:, 0] >= pairs[:, 1]).any():
        raise InputError(
            f"bounds should be a rising (low, high) pair, or one for each of the {inputs} inputs"
        )
    return np.broadcast_to(pairs, (inputs, 2))


def _distinct(x: Array, y: Array) -> Distinct:
    first, own = matching_rows(x, x), np.arange(len(x))
    again = np.flatnonzero(first != own)
    agrees = np.ones(len(x), dtype=bool)
    agrees[again] = (np.abs(y[again] - y[first[again]]) <= 1e-10 * np.ptp(y, axis=0)).all(axis=1)
    kept = (first == own) | ~agrees
    rows = (np.cumsum(kept) - 1)[np.where(kept, own, first)]
    conflict = None if agrees.all() else (int(first[agrees.argmin()]), int(agrees.argmin()))
    return Distinct(TrainingData(x[kept], y[kept]), rows, conflict)
