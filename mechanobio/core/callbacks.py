"""A user's function that sees a finite-element model's live state at each output time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpi4py import MPI

from mechanobio.core.errors import InputError
from mechanobio.core.results import as_variables

NO_MESH = "a callback needs a finite-element model, and this one gave it no DOLFINx function"


@dataclass(frozen=True)
class OutputStep:
    """What a callback is given: `time`, the DOLFINx `mesh`, its `functions` by name, and `comm`.

    They are the solver's own objects, so copy any values that you keep.
    """

    time: float
    mesh: Any
    functions: Mapping[str, Any]
    comm: MPI.Intracomm


type CallbackFunction = Callable[[OutputStep], Mapping[str, Any] | None]


@dataclass
class Callback:
    function: CallbackFunction
    was_called: bool = False

    def __call__(
        self, time: float, functions: Mapping[str, Any], comm: MPI.Intracomm
    ) -> dict[str, Any]:
        if not functions:
            raise InputError(NO_MESH)
        self.was_called = True
        mesh = next(iter(functions.values())).function_space.mesh
        returned = self.function(OutputStep(time, mesh, functions, comm))
        if any(comm.allgather(not isinstance(returned, Mapping | None))):
            raise InputError(
                'the callback should return None, or values by name, as in {"mean": 1.5}'
            )
        variables = as_variables(returned or {})
        require_agreement(variables, comm, "the callback")
        return variables


def require_agreement(variables: Mapping[Any, Any], comm: MPI.Comm, source: str) -> None:
    """A value that differs between ranks is usually one rank's part of an integral."""
    if comm.size == 1:
        return
    own = {name: each.values for name, each in variables.items()}
    first = comm.bcast(own)
    differing = [name for name in own | first if not _agree(own.get(name), first.get(name))]
    if differing := comm.allreduce(differing):
        raise InputError(
            f"{source} gives another {differing[0]} on each rank; "
            "combine the ranks' parts, as with comm.allreduce"
        )


def _agree(one: Any, other: Any) -> bool:
    if one is None or other is None or one.shape != other.shape:
        return False
    if one.dtype.kind not in "fc":
        return bool((one == other).all())
    scale = np.abs(other[np.isfinite(other)]).max(initial=0)
    return bool(np.allclose(one, other, rtol=0, atol=1e-6 * scale, equal_nan=True))
