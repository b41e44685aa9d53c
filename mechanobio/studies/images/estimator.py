"""Neural posterior estimation with sbi: the density of the inputs' scores, given features."""

import io
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import partial
from math import ceil
from typing import Any
from unittest.mock import Mock

import numpy as np
import torch
import xarray as xr
from mpi4py import MPI
from sbi.inference import NPE
from sbi.neural_nets import MDNConfig
from scipy.special import ndtri
from sklearn.preprocessing import QuantileTransformer

from mechanobio.studies.images.library import Library
from mechanobio.studies.images.networks import restore, seeded, train_ensemble
from mechanobio.studies.images.training import Training
from mechanobio.surrogates.arrays import Array

_NETWORK = MDNConfig(hidden_features=64, num_components=3, z_score_condition="none")
_QUANTILES, _TAIL = 200, 0.002


class Estimators:
    """An ensemble of mixture density networks. `features` has a row for each run of the library."""

    def __init__(
        self, library: Library, features: Array, training: Training, comm: MPI.Comm, progress: bool
    ) -> None:
        rows = library.rows.training
        self._ranks = QuantileTransformer(n_quantiles=min(_QUANTILES, len(rows)), subsample=None)
        self._ranks.fit(features[rows])
        self._varies = np.ptp(features[rows], axis=0) > 0
        runs = torch.as_tensor(library.scores[rows]).float(), self._normal(features[rows])

        def learn() -> xr.Dataset:
            one, count = partial(_train, *runs), training.estimators
            return train_ensemble("estimator", one, count, library.seed, comm, progress)

        weights = library.learned("estimators", asdict(training), learn, comm)
        self._ensemble = restore(partial(_NETWORK.build, *runs), weights)

    @torch.no_grad()
    def draw(self, features: Array, count: int, seed: int) -> Array:
        """Scores by draw, row of features and input, with the members taking turns."""
        each = (ceil(count / len(self._ensemble)),)
        with seeded(seed):
            draws = [member.sample(each, self._normal(features)) for member in self._ensemble]
        return torch.stack(draws, 1).flatten(0, 1)[:count].double().numpy()

    def _normal(self, features: Array) -> torch.Tensor:
        """By rank among the runs, so that extinct ones and other outliers set no scale."""
        quantiles = self._ranks.transform(features)[:, self._varies].clip(_TAIL, 1 - _TAIL)
        return torch.as_tensor(ndtri(quantiles)).float()


def _train(scores: torch.Tensor, features: torch.Tensor) -> Any:
    """sbi sets a tenth of the runs aside, and stops when it no longer does better on those."""
    # Without a tracker it would leave TensorBoard's logs in the working folder.
    inference = NPE(density_estimator=_NETWORK, tracker=Mock(), show_progress_bars=False)
    inference.append_simulations(scores, features)
    with redirect_stdout(io.StringIO()):
        return inference.train(training_batch_size=128, learning_rate=1e-3)
