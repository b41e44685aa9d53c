"""From data and a recipe to a chain of levels for each group of outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from mechanobio.core.errors import InputError
from mechanobio.core.threads import one_thread
from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.auto import Auto
from mechanobio.surrogates.bayesian import Bayesian
from mechanobio.surrogates.chain import Chain
from mechanobio.surrogates.data import Data
from mechanobio.surrogates.groups import group_outputs
from mechanobio.surrogates.level_data import LevelData
from mechanobio.surrogates.methods import (
    EmukitLinear,
    EmukitNonlinear,
    Kriging,
    Linear,
    Method,
    Nonlinear,
    Task,
)
from mechanobio.surrogates.selection import representative_outputs
from mechanobio.surrogates.structure import HyperparameterNodes

type AnyMethod = Auto | Kriging | Linear | Nonlinear | Bayesian | EmukitLinear | EmukitNonlinear
type Choice = Callable[[int, int, LevelData], Sequence[HyperparameterNodes]]
"""The mixture for a group, a fitted level and its footing."""

_SUSPECT = 0.5  # the share of the pilot that sees detail which no run resolves, and may be noise


class Recipe(BaseModel):
    """With the data, this decides the model."""

    method: Annotated[AnyMethod, Field(discriminator="name")]
    noise: list[bool | None]
    seed: NonNegativeInt

    @property
    def first_level(self) -> int:
        return len(self.noise) - 1 if isinstance(self.method, Kriging) else 0


@dataclass(frozen=True)
class Fit:
    data: Data
    recipe: Recipe
    groups: Array
    """For each output, the index of its chain."""
    chains: list[Chain]

    @property
    def first_level(self) -> int:
        return self.recipe.first_level

    @classmethod
    def of(cls, data: Data, recipe: Recipe) -> "Fit":
        method, noise = recipe.method, noise_by_level(data, recipe)
        assert isinstance(method, Method)
        known = [each is not None for each in noise]
        fullest = max((level.runs.y for level in data.levels[recipe.first_level :]), key=len)
        groups = np.arange(fullest.shape[1])
        if method.groups_outputs:
            groups = group_outputs(fullest, np.random.default_rng(recipe.seed))

        def choose(_group: int, index: int, level_data: LevelData) -> Sequence[HyperparameterNodes]:
            level = index + recipe.first_level
            random = np.random.default_rng([recipe.seed, level])
            return method.choose(Task(level, level_data, noise[level], random, known[level]))

        if isinstance(method, Auto) and None in noise and groups.max() + 1 < groups.size:
            # A level is noisy or not as a whole: one group with a kink should not decide.
            columns = representative_outputs(fullest)
            with one_thread():
                pilot = _chain(data, recipe, columns, partial(choose, 0))
            noise[:] = [
                None if level.unresolved_share > _SUSPECT else level.noisy for level in pilot.levels
            ]
        return cls.assemble(data, recipe, groups, choose)

    @classmethod
    def assemble(cls, data: Data, recipe: Recipe, groups: Array, choose: Choice) -> "Fit":
        def chain(group: int) -> Chain:
            return _chain(data, recipe, np.flatnonzero(groups == group), partial(choose, group))

        with one_thread():  # the matrices are small, and threads only get in each other's way
            return cls(data, recipe, groups, [chain(group) for group in range(groups.max() + 1)])

    def with_data(self, data: Data) -> "Fit":
        """The same hyperparameters on other runs."""
        return self.assemble(
            data,
            self.recipe,
            self.groups,
            lambda group, index, _: self.chains[group].levels[index].mixture,
        )

    def of_outputs(self, columns: Array) -> "Fit":
        """The same predictions, of these flattened outputs alone."""
        kept, groups = np.unique(self.groups[columns], return_inverse=True)
        return self.assemble(
            self.data.of_outputs(columns),
            self.recipe,
            groups,
            lambda group, index, _: self.chains[kept[group]].levels[index].mixture,
        )


def _chain(
    data: Data,
    recipe: Recipe,
    columns: Array,
    choose: Callable[[int, LevelData], Sequence[HyperparameterNodes]],
) -> Chain:
    runs = [level.runs.of_outputs(columns) for level in data.levels[recipe.first_level :]]
    return Chain(runs, np.outer(data.output_bounds, np.ones(columns.size)), choose)


def noise_by_level(data: Data, recipe: Recipe) -> list[bool | None]:
    """As stated, or as repeated runs show. Raises `InputError` if the data contradict it."""
    return [_noise(data, recipe, level) for level in range(len(data.levels))]


def _noise(data: Data, recipe: Recipe, level: int) -> bool | None:
    stated, conflict = recipe.noise[level], data.levels[level].conflict
    if conflict and stated is False:
        rows = "rows {} and {}".format(*conflict)
        raise InputError(
            f"level {level}: {rows} have the same inputs but other outputs, so it is noisy"
        )
    if not (conflict or stated) and (value := data.beyond_bounds(level)) is not None:
        low, high = data.output_bounds
        raise InputError(
            f"level {level}: an output is {value:g}, beyond its bounds of {low:g} and {high:g}; "
            "widen them, or say that the level is noisy"
        )
    return True if conflict else stated
