"""Emukit's two multi-fidelity models and SMT's, as functions that fit and return a predictor.

All get unit inputs. Emukit gets standardised outputs, ARD RBF kernels, noise fixed at 1e-6 and
5 restarts. SMT has its defaults, with theta0 = 1.
"""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

import GPy
import numpy as np
from emukit.model_wrappers import GPyMultiOutputWrapper
from emukit.multi_fidelity.convert_lists_to_array import convert_xy_lists_to_arrays
from emukit.multi_fidelity.kernels import LinearMultiFidelityKernel
from emukit.multi_fidelity.models import GPyLinearMultiFidelityModel
from emukit.multi_fidelity.models.non_linear_multi_fidelity_model import (
    NonLinearMultiFidelityModel,
    make_non_linear_kernels,
)
from smt.applications import MFK

from mechanobio.core.arrays import Array

type Predictor = Callable[[Array], tuple[Array, Array]]
type Fitter = Callable[[list[Array], list[Array], int], Predictor]

_NOISE, _RESTARTS = 1e-6, 5


@contextmanager
def quietly() -> Iterator[None]:
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


def emukit_linear(inputs: list[Array], outputs: list[Array], seed: int) -> Predictor:
    def build(X: Array, Y: Array) -> GPyMultiOutputWrapper:
        kernels = [GPy.kern.RBF(inputs[0].shape[1], ARD=True) for _ in inputs]
        model = GPyLinearMultiFidelityModel(X, Y, LinearMultiFidelityKernel(kernels), len(inputs))
        for likelihood in model.mixed_noise.likelihoods_list:
            likelihood.fix(_NOISE)
        return GPyMultiOutputWrapper(model, len(inputs), _RESTARTS, verbose_optimization=False)

    return _emukit(build, inputs, outputs, seed)


def emukit_nonlinear(inputs: list[Array], outputs: list[Array], seed: int) -> Predictor:
    def build(X: Array, Y: Array) -> NonLinearMultiFidelityModel:
        kernels = make_non_linear_kernels(GPy.kern.RBF, len(inputs), inputs[0].shape[1], ARD=True)
        model = NonLinearMultiFidelityModel(
            X, Y, len(inputs), kernels, optimization_restarts=_RESTARTS
        )
        for level in model.models:
            level.Gaussian_noise.variance.fix(_NOISE)
        return model

    return _emukit(build, inputs, outputs, seed)


def smt_mfk(inputs: list[Array], outputs: list[Array], _seed: int) -> Predictor:
    model = MFK(theta0=[1.0] * inputs[0].shape[1], print_global=False)
    for level, (x, y) in enumerate(zip(inputs[:-1], outputs, strict=False)):
        model.set_training_values(x, y, name=level)
    model.set_training_values(inputs[-1], outputs[-1])
    model.train()
    return lambda x: (model.predict_values(x).ravel(), model.predict_variances(x).ravel())


def _emukit(
    build: Callable[..., GPyMultiOutputWrapper],
    inputs: list[Array],
    outputs: list[Array],
    seed: int,
) -> Predictor:
    np.random.seed(seed)  # noqa: NPY002  Emukit draws from the global generator
    centre, scale = np.concatenate(outputs).mean(), np.concatenate(outputs).std()
    model = build(
        *convert_xy_lists_to_arrays(inputs, [(y[:, None] - centre) / scale for y in outputs])
    )
    model.optimize()

    def predict(x: Array) -> tuple[Array, Array]:
        mean, variance = model.predict(np.column_stack([x, np.full(len(x), len(inputs) - 1)]))
        return centre + scale * mean.ravel(), scale**2 * variance.ravel()

    return predict


PEERS: dict[str, Fitter] = {
    "Emukit linear": emukit_linear,
    "Emukit nonlinear": emukit_nonlinear,
    "SMT MFK": smt_mfk,
}
