"""The fit of Cess and Finley: an evolutionary search, in a box around the nearest runs."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from cmaes import CMA
from scipy.special import ndtr, ndtri

from mechanobio.core.errors import ComputationError, InputError
from mechanobio.core.progress import progress_bar
from mechanobio.core.uncertain import MOST_RUNS
from mechanobio.studies.campaign.sampling import Campaign
from mechanobio.surrogates.arrays import Array

NEAREST, _FITTEST = 100, 10
_FIRST_STEP = 0.25  # of the box
_SMALLEST_POPULATION = 4


def require_size(population: int, generations: int) -> None:
    if population < _SMALLEST_POPULATION or not 0 < population * generations <= MOST_RUNS:
        raise InputError(
            f"a search needs a population of at least {_SMALLEST_POPULATION}, a generation, and at "
            f"most {MOST_RUNS:,} runs in all, not {population} for {generations} generations"
        )


def search(
    campaign: Campaign,
    level: str,
    nearest: Array,
    distances_of: Callable[[Array], Array],
    population: int,
    generations: int,
    seed: int,
    progress: bool,
) -> xr.Dataset:
    """`nearest` has those runs' scores.

    A repeat asks for the same points, and so finds its runs in the campaign's store.
    """
    size, space, comm = (generations, population), campaign.subject.space, campaign.comm
    quantiles = ndtr(nearest)
    low, width = quantiles.min(axis=0), np.ptp(quantiles, axis=0)
    strategy = CMA(
        (quantiles.mean(axis=0) - low) / width,
        _FIRST_STEP,
        bounds=np.tile([0.0, 1.0], (len(space), 1)),
        seed=seed % 2**32,
        population_size=population,
    )
    tried, distances = np.zeros(size, int), np.full(size, np.inf)  # a failed run stays infinite
    with progress_bar(progress and comm.rank == 0) as report:
        for generation in range(generations):
            report(generation / generations, f"generation {generation + 1} of {generations}")
            in_box = comm.bcast(np.array([strategy.ask() for _ in range(population)]))
            tried[generation] = points = campaign.plan.find_or_add(low + width * in_box)
            results = campaign.results(level, points)
            if not results:
                raise ComputationError(f"every run of generation {generation + 1} failed")
            images = [results[point]["image"].values for point in points if point in results]
            distances[generation, np.isin(points, list(results))] = distances_of(np.stack(images))
            strategy.tell(list(zip(in_box, distances[generation], strict=True)))
        report(1.0, f"{generations} generations")

    values = space.at_scores(campaign.plan.scores(tried.ravel().tolist()))
    fittest = np.argsort(comm.bcast(distances), axis=None)[:_FITTEST]
    (best,) = campaign.results(level, [int(tried.flat[fittest[0]])]).values()
    return xr.Dataset(
        {
            "best": ("input", values[fittest[0]]),
            "best_image": best["image"],
            "fittest": (("rank", "input"), values[fittest]),
            "search_bounds": (("bound", "input"), space.at_scores(ndtri([low, low + width]))),
            "searched": (("generation", "individual", "input"), values.reshape(*size, -1)),
            "searched_distance": (("generation", "individual"), distances),
        },
        coords={"input": space.names, "generation": np.arange(generations) + 1},
    )
