"""A user's Python function as the subject of a study."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.bounds import OutputBounds, checked_bounds
from mechanobio.core.errors import InputError
from mechanobio.core.fingerprints import source_of
from mechanobio.core.results import as_variables, make_storable
from mechanobio.core.uncertain import Study
from mechanobio.studies.campaign.function_state import state_of
from mechanobio.studies.campaign.space import Space, read_distribution
from mechanobio.surrogates.arrays import Array


class Function:
    """A Python function as a model.

    It is called with a float for each `uncertain` input, by name, and with `level` too if there
    are several `levels`. It returns a number or an array, which is named "output", a dict of
    those, or xarray's labelled arrays. `bounds` has the least and greatest value of any outputs,
    by name, with None for an open end.
    """

    has_users_code = can_be_forked = True
    is_stochastic = False

    def __init__(
        self,
        function: Callable[..., Any],
        uncertain: Mapping[str, object],
        levels: Sequence[str] = ("only",),
        *,
        bounds: Mapping[str, OutputBounds] | None = None,
    ) -> None:
        self._function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.space = Space(
            {name: read_distribution(name, table) for name, table in uncertain.items()}
        )
        self.levels = list(levels)
        self.study = Study()
        self.description = f"# function {self.name}\n{source_of(function)}"
        if not isinstance(bounds or {}, Mapping):
            raise InputError(f'bounds should be by name, as in {{"output": {bounds!r}}}')
        self.bounds: Mapping[str, OutputBounds] = {
            name: checked_bounds(pair, f"the bounds of {name}")
            for name, pair in (bounds or {}).items()
        }
        try:
            inspect.signature(function).bind(**self._arguments(np.zeros(len(self.space)), ""))
        except TypeError as error:
            raise InputError(
                f"{self.name} cannot be called with its inputs and levels: {error}"
            ) from None

    @property
    def state(self) -> dict[str, str]:
        return state_of(self._function)

    def difference_from(self, description: str, levels: Collection[str]) -> str | None:
        return None if description == self.description else "another case or function"

    def description_after(self, description: str, levels: Collection[str]) -> str:
        return self.description

    def run(self, point: Array, level: str, comm: MPI.Intracomm) -> xr.Dataset:
        result = self._function(**self._arguments(point, level))
        if not isinstance(result, Mapping):  # which a Dataset is
            result = {getattr(result, "name", None) or "output": result}
        if not isinstance(result, xr.Dataset):
            result = xr.Dataset(as_variables(result))
        result = result.copy(deep=True)  # the function may fill the same arrays again
        make_storable(result)
        return result

    def for_study(self, result: xr.Dataset) -> xr.Dataset:
        return result

    def _arguments(self, point: Array, level: str) -> dict[str, object]:
        chosen = {"level": level} if len(self.levels) > 1 else {}
        return {**dict(zip(self.space.inputs, map(float, point), strict=True)), **chosen}
