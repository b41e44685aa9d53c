"""What the engine's kernels share. Each of these makes the first run compile sooner."""

from collections.abc import Callable

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from mechanobio.models.tumour.agents import Agents


def subroutine[F: Callable[..., object]](function: F) -> F:
    """For a function that only compiled ones call. It needs no entry from Python, nor a cache."""
    return register_jitable(error_model="numpy")(function)


@subroutine
def taken(agents: Agents, indices: NDArray[np.int32]) -> Agents:
    """`agents[indices]`."""
    chosen = np.empty(len(indices), agents.dtype)
    for place, index in enumerate(indices):
        chosen[place] = agents[index]
    return chosen
