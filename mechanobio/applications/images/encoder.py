"""The contrastive encoder of Cess and Finley, with the loss of SimCLR (Chen et al., 2020)."""

from collections.abc import Sequence
from functools import partial
from math import ceil, inf

import numpy as np
import torch
import xarray as xr
from mpi4py import MPI
from torch import Tensor, nn
from torch.nn import functional

from mechanobio.applications.images.library import Library
from mechanobio.applications.images.networks import restore, train_ensemble
from mechanobio.applications.images.training import Training
from mechanobio.core.threads import one_thread
from mechanobio.surrogates.arrays import Array

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
_IMAGES_AT_ONCE = 128
_PLANE = (-2, -1)


class Encoders:
    """An ensemble, trained on a library's images without their inputs."""

    def __init__(
        self, library: Library, training: Training, comm: MPI.Comm, progress: bool
    ) -> None:
        blank = partial(build, library.images.shape[1:], training.dimensions)

        def learn() -> xr.Dataset:
            one = partial(train, library.images[library.rows.training], training)
            weights = train_ensemble(
                "encoder", one, training.networks, library.seed, comm, progress
            )
            embeddings = embed(restore(blank, weights), library.images)
            return weights.assign(embedding=(("run", "member", "dimension"), embeddings))

        stored = library.learned("encoders", training.of_encoders, learn, comm)
        self._ensemble = restore(blank, stored)
        self.of_library: Array = stored["embedding"].values

    def __call__(self, images: Array) -> Array:
        return embed(self._ensemble, images)


def build(shape: Sequence[int], dimensions: int) -> nn.Sequential:
    """For images of this many channels, rows and columns."""
    channels, *sides = shape
    rows, columns = (((side - 2) // 2 - 2) // 2 for side in sides)
    layers: list[nn.Module] = []
    for before, after in (channels, 16), (16, 32):
        # SELU only rises, so pooling first gives the same for a quarter of the work.
        layers += [nn.Conv2d(before, after, 3), nn.MaxPool2d(2), nn.SELU()]
    layers.append(nn.Flatten())
    for before in 32 * rows * columns, 128, 128:
        layers += [nn.Linear(before, 128), nn.SELU(), nn.BatchNorm1d(128, eps=1e-3)]
    layers.append(nn.Linear(128, dimensions))
    for layer in layers:
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:  # as in Keras
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    return nn.Sequential(*layers).to(DEVICE)


def view(images: Tensor) -> Tensor:
    """Each is mirrored or not, and then all are turned by one multiple of a right angle."""
    mirrored = (torch.rand(len(images), 1, 1, 1) < 0.5).to(images.device)
    turns = int(torch.randint(4, ()))
    return torch.where(mirrored, images.flip(-1), images).rot90(turns, _PLANE)


def nt_xent(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Each of the 2N views has to pick its twin from all the others, by their cosine."""
    views = functional.normalize(torch.cat([first, second]))
    logits = (views @ views.T / temperature).fill_diagonal_(-inf)
    twins = torch.arange(len(views), device=views.device).roll(len(first))
    return functional.cross_entropy(logits, twins)


def train(images: Array, training: Training) -> nn.Module:
    network, data = build(images.shape[1:], training.dimensions), torch.as_tensor(images).to(DEVICE)
    optimiser = torch.optim.Adam(network.parameters(), training.learning_rate)
    batches = ceil(len(data) / training.batch)
    losses: list[float] = []
    for epoch in range(training.epochs):
        losses.append(0.0)
        for rows in torch.randperm(len(data)).tensor_split(batches):
            views = _interleaved(torch.cat([view(data[rows]), view(data[rows])]))
            first, second = network(views).chunk(2)
            loss = nt_xent(first, second, training.temperature)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            losses[-1] += loss.item()
        if epoch - np.argmin(losses) >= training.patience:
            break
    return network


@torch.no_grad()
def embed(ensemble: Sequence[nn.Module], images: Array) -> Array:
    """By image, member and dimension.

    The loss sees directions alone, so those are what is kept. They are averaged over an image's
    eight views, which a short training leaves a little apart.
    """
    embeddings = []
    for batch in torch.split(torch.as_tensor(images, dtype=torch.float32), _IMAGES_AT_ONCE):
        sides = batch.to(DEVICE), batch.to(DEVICE).flip(-1)
        views = [_interleaved(side.rot90(turns, _PLANE)) for side in sides for turns in range(4)]
        with one_thread():
            by_member = [
                torch.stack([functional.normalize(member(each)) for each in views]).mean(0)
                for member in ensemble
            ]
        embeddings.append(torch.stack(by_member, 1).cpu())
    return torch.cat(embeddings).numpy()


def distances(embeddings: Array, target: Array) -> Array:
    """The mean over the ensemble of the Euclidean distance."""
    return np.linalg.norm(embeddings - target, axis=-1).mean(axis=-1)


def _interleaved(images: Tensor) -> Tensor:
    """With a pixel's channels side by side in memory, which convolves and pools faster."""
    return images.contiguous(memory_format=torch.channels_last)
