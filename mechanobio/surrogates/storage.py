"""Surrogates as NetCDF: the runs and the hyperparameters, from which all else is computed again."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr
from pydantic import BaseModel, ConfigDict

from mechanobio.core.bounds import UNBOUNDED
from mechanobio.core.errors import InputError
from mechanobio.core.results import SURROGATE_FORMAT, read_stored, stored_attributes, write_stored
from mechanobio.surrogates.data import Data
from mechanobio.surrogates.emukit_fit import EmukitFit
from mechanobio.surrogates.fitting import Fit, Recipe
from mechanobio.surrogates.methods import Emukit
from mechanobio.surrogates.principal_components import Basis
from mechanobio.surrogates.structure import HyperparameterNodes, Structure
from mechanobio.surrogates.warping import PLAIN, Warp


class _Expert(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    structure: Structure
    theta: list[list[float]]
    weights: list[float]
    inflation: float
    log_evidence: float | None
    warp: Warp = PLAIN
    curvature: float = 0.0

    def nodes(self) -> HyperparameterNodes:
        return replace(
            HyperparameterNodes(**dict(self)),
            theta=np.array(self.theta),
            weights=np.array(self.weights),
        )


class _Description(BaseModel):
    recipe: Recipe
    mixtures: list[list[list[_Expert]]]
    """By group, then by fitted level."""


def to_dataset(fit: Fit) -> xr.Dataset:
    data = fit.data
    axes = [f"output_{axis}" for axis in range(len(data.output_shape))]
    own_chains = [] if isinstance(fit, EmukitFit) else fit.chains
    mixtures = [
        [[vars(nodes) for nodes in level.mixture] for level in chain.levels] for chain in own_chains
    ]
    description = _Description.model_validate({"recipe": fit.recipe, "mixtures": mixtures})
    dataset = xr.Dataset(
        {
            "level": ("run", np.repeat(np.arange(len(data.inputs)), [len(x) for x in data.inputs])),
            "inputs": (("run", "input"), np.vstack(data.inputs)),
            "outputs": (
                ("run", *axes),
                np.concatenate([y.reshape(-1, *data.output_shape) for y in data.outputs]),
            ),
            "group": (axes, fit.groups.reshape(data.output_shape)),
        },
        attrs={
            **stored_attributes(SURROGATE_FORMAT),
            "surrogate": description.model_dump_json(),
            "output_bounds": list(data.output_bounds),
        },
    )
    if data.given_bounds is not None:
        dataset["bounds"] = (("input", "end"), data.given_bounds)
    if isinstance(fit, EmukitFit):
        dataset["centres"] = ("fidelity", "entry"), fit.chain.basis.centres
        dataset["loadings"] = ("component", "entry"), fit.chain.basis.loadings
        dataset["hyperparameters"] = ("component", "hyperparameter"), fit.chain.hyperparameters
    return dataset


def from_dataset(dataset: xr.Dataset) -> Fit:
    description = _Description.model_validate_json(dataset.attrs["surrogate"])
    levels = [dataset["level"].values == level for level in range(len(description.recipe.noise))]
    inputs, outputs = (
        [dataset[name].values[rows] for rows in levels] for name in ("inputs", "outputs")
    )
    bounds = dataset["bounds"].values if "bounds" in dataset else None
    data = Data(inputs, outputs, bounds, dataset.attrs.get("output_bounds", UNBOUNDED))
    if isinstance(description.recipe.method, Emukit):
        basis = Basis(dataset["centres"].values, dataset["loadings"].values)
        return EmukitFit.restore(data, description.recipe, basis, dataset["hyperparameters"].values)
    return Fit.assemble(
        data,
        description.recipe,
        dataset["group"].values.ravel(),
        lambda group, index, _: [expert.nodes() for expert in description.mixtures[group][index]],
    )


def write(fit: Fit, path: str | PathLike[str]) -> None:
    write_stored(to_dataset(fit), Path(path).expanduser())


def read(path: str | PathLike[str]) -> Fit:
    dataset = read_stored(Path(path).expanduser())
    if "surrogate" not in dataset.attrs:
        raise InputError(f"{path}: holds no surrogate")
    return from_dataset(dataset)
