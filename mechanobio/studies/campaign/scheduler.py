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
from mechanobio.core.files import writing
from mechanobio.core.parallel import on_each, on_root


def share_out[T](
    sizes: Sequence[int],
    work: Callable[[int, MPI.Intracomm], T],
    folder: Path,
    comm: MPI.Intracomm,
) -> list[T]:
    """Call `work(task, group)` once for each task, in order, on a group of `sizes[task]` ranks.

    Every rank gets all the results. The caller has to be the only writer of `folder`.
    """
    with writing(folder):
        claims = Path(on_root(comm, lambda: tempfile.mkdtemp(prefix=".claims-", dir=folder)))
    groups = {size: comm.Split(comm.rank // size) for size in sorted(set(sizes))}
    mine: dict[int, T] = {}
    trouble = None
    try:
        for task, size in enumerate(sizes):
            group = groups[size]
            if on_root(group, lambda: _claim(claims / str(task))):  # noqa: B023  called at once
                result = work(task, group)  # type: ignore[arg-type]
                mine |= {} if group.rank else {task: result}
    except OSError as error:
        trouble = f"{folder}: cannot be written: {error.strerror}. Finished runs are kept."
    troubles = list(filter(None, comm.allgather(trouble)))
    for group in groups.values():
        group.Free()
    if comm.rank == 0:
        for each in folder.glob(".claims-*"):  # a killed job's too
            shutil.rmtree(each, ignore_errors=True)
    if troubles:
        raise ComputationError(troubles[0])
    results = {
        task: result for part in on_each(comm, lambda: mine) for task, result in part.items()
    }
    return [results[task] for task in range(len(sizes))]


def _claim(file: Path) -> bool:
    try:
        file.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
