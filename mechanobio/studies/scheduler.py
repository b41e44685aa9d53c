"""Shares tasks among MPI ranks as they become free. No rank is spent on handing them out.

A rank claims a task by creating a file, which only one can do. An MPI counter would wait on
the rank that holds it, which is busy with a run of its own.
"""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from mpi4py import MPI

from mechanobio.core.errors import ComputationError
from mechanobio.core.parallel import on_root
from mechanobio.studies.folders import writing


def share_out(
    sizes: Sequence[int],
    work: Callable[[int, MPI.Intracomm], None],
    folder: Path,
    comm: MPI.Intracomm,
) -> None:
    """Call `work(task, group)` once for each task, in order, on a group of `sizes[task]` ranks."""
    with writing(folder):
        claims = Path(on_root(comm, lambda: tempfile.mkdtemp(prefix=".claims-", dir=folder)))
    groups = {size: comm.Split(comm.rank // size) for size in sorted(set(sizes))}
    trouble = None
    try:
        for task, size in enumerate(sizes):
            group = groups[size]
            if on_root(group, lambda: _claim(claims / str(task))):  # noqa: B023  called at once
                work(task, group)  # type: ignore[arg-type]
    except OSError as error:
        trouble = f"{folder}: cannot be written: {error.strerror}. Finished runs are kept."
    troubles = list(filter(None, comm.allgather(trouble)))
    for group in groups.values():
        group.Free()
    if comm.rank == 0:
        shutil.rmtree(claims, ignore_errors=True)
    if troubles:
        raise ComputationError(troubles[0])


def _claim(file: Path) -> bool:
    try:
        file.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
