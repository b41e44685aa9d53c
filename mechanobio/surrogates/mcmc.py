"""The one driver of emcee, for the posteriors of hyperparameters and of a model's inputs."""

from collections.abc import Callable, Iterator, Sequence

import emcee
import numpy as np

from mechanobio.surrogates.arrays import Array

type LogDensity = Callable[[Array], Array]
"""Of each row, up to a constant."""


def ensemble_steps(
    log_density: LogDensity,
    start: emcee.State,
    moves: Sequence[tuple[emcee.moves.Move, float]],
    random: np.random.Generator,
) -> Iterator[emcee.State]:
    """The walkers after each step, without end. `moves` have their probabilities.

    A second column of `log_density` becomes the state's `blobs`.
    """
    sampler = emcee.EnsembleSampler(*start.coords.shape, log_density, moves=moves, vectorize=True)
    start.random_state = np.random.RandomState(random.integers(2**32)).get_state()
    steps = sampler.sample(start, iterations=None, skip_initial_state_check=True, store=False)
    return (emcee.State(state, copy=True) for state in steps)
