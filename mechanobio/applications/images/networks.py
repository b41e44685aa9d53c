"""What all networks share: seeding, training over ranks, and their weights as arrays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
import xarray as xr
from mpi4py import MPI

from mechanobio.core.parallel import on_each
from mechanobio.core.progress import progress_bar
from mechanobio.core.threads import one_thread


@contextmanager
def seeded(*entropy: int) -> Iterator[None]:
    """PyTorch's global generator, which its layers and sbi draw from, is put back afterwards."""
    with torch.random.fork_rng(), one_thread():
        torch.manual_seed(np.random.SeedSequence(entropy).generate_state(1).item())
        yield


def train_ensemble(
    kind: str,
    train: Callable[[], torch.nn.Module],
    count: int,
    seed: int,
    comm: MPI.Comm,
    progress: bool,
) -> xr.Dataset:
    """The weights, along `member`. Each has its own seed, so it is the same on any rank."""

    def train_mine() -> dict[int, xr.Dataset]:
        mine = {}
        with progress_bar(progress and comm.rank == 0) as report:
            for member in range(comm.rank, count, comm.size):
                report(member / count, f"training {kind} {member + 1} of {count}")
                with seeded(seed, member):
                    mine[member] = _weights_of(train())
            report(1.0, f"{count} {kind}s")
        return mine

    members = {index: each for share in on_each(comm, train_mine) for index, each in share.items()}
    return xr.concat([members[index] for index in range(count)], "member")


def restore[N: torch.nn.Module](build: Callable[[], N], weights: xr.Dataset) -> list[N]:
    with seeded(0):
        members = [build().eval() for _ in range(weights.sizes["member"])]
    for index, member in enumerate(members):
        names = member.state_dict()
        member.load_state_dict({name: torch.tensor(weights[name].values[index]) for name in names})
    return members


def _weights_of(network: torch.nn.Module) -> xr.Dataset:
    return xr.Dataset(
        {
            name: ([f"{name}_{axis}" for axis in range(values.ndim)], values.cpu().numpy())
            for name, values in network.state_dict().items()
        }
    )
