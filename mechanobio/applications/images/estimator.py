"""Neural posterior estimation with sbi: the density of the inputs' scores, given features."""

import io
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import torch
from mpi4py import MPI
from sbi.inference import NPE
from sbi.neural_nets import MDNConfig
from scipy.special import ndtri
from sklearn.preprocessing import QuantileTransformer

from mechanobio.applications.images.library import Library
from mechanobio.applications.images.networks import restore, seeded, train_ensemble
from mechanobio.applications.images.training import Feature, Training
from mechanobio.surrogates.arrays import Array

_NETWORK = MDNConfig(hidden_features=64, num_components=3, z_score_condition="none")
_QUANTILES, _TAIL = 200, 0.002


class Estimators:
    """Mixture density networks for each kind of `features`, which have a row for each run."""

    def __init__(
        self,
        library: Library,
        features: Mapping[str, Array],
        training: Training,
        comm: MPI.Comm,
        progress: bool,
    ) -> None:
        rows, count = library.rows.training, training.estimators
        scores = torch.as_tensor(library.scores[rows]).float()
        self._scales = {kind: _NormalScale(features[kind][rows]) for kind in training.features}
        self._members: list[tuple[Feature, Any]] = []
        for kind, scale in self._scales.items():
            runs = scores, scale(features[kind][rows])
            one, name = partial(_train, *runs), f"{kind} estimator"
            learn = partial(train_ensemble, name, one, count, library.seed, comm, progress)
            settings = count, training.of_encoders if kind == "embedding" else None
            weights = library.learned(f"{kind}-estimators", settings, learn, comm)
            self._members += [
                (kind, each) for each in restore(partial(_NETWORK.build, *runs), weights)
            ]

    @torch.no_grad()
    def draw(self, features: Mapping[str, Array], count: int, seed: int) -> Array:
        """Scores by draw, row of features and input, with the members taking turns."""
        each = (ceil(count / len(self._members)),)
        scaled = {kind: scale(features[kind]) for kind, scale in self._scales.items()}
        with seeded(seed):
            draws = [member.sample(each, scaled[kind]) for kind, member in self._members]
        return torch.stack(draws, 1).flatten(0, 1)[:count].double().numpy()


class _NormalScale:
    """By rank among the runs, so that extinct ones and other outliers set no scale."""

    def __init__(self, runs: Array) -> None:
        self._varies = np.ptp(runs, axis=0) > 0
        self._ranks = QuantileTransformer(n_quantiles=min(_QUANTILES, len(runs)), subsample=None)
        self._ranks.fit(runs)

    def __call__(self, features: Array) -> torch.Tensor:
        quantiles = self._ranks.transform(features)[:, self._varies].clip(_TAIL, 1 - _TAIL)
        return torch.as_tensor(ndtri(quantiles)).float()


class _NoTracker:
    """sbi's default would leave TensorBoard's logs in the working folder."""

    log_dir = None

    def _ignore(self, *_arguments: object, **_options: object) -> None:
        pass

    log_metric = log_metrics = log_params = add_figure = flush = _ignore


def _train(scores: torch.Tensor, features: torch.Tensor) -> Any:
    """sbi sets a tenth of the runs aside, and stops when it no longer does better on those."""
    inference = NPE(density_estimator=_NETWORK, tracker=_NoTracker(), show_progress_bars=False)
    inference.append_simulations(scores, features)
    with redirect_stdout(io.StringIO()):
        return inference.train(training_batch_size=128, learning_rate=1e-3)
