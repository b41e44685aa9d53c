"""The memory that a job may use, which a scheduler or a container limits more than the machine."""

import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from mpi4py import MPI


def memory_of_result(values: int) -> float:
    """In bytes. Each value is held as it is worked out, in the result, and as the file is made."""
    return 3 * 8 * values


def in_gigabytes(size: float) -> str:
    return f"{size / 1e9:.{0 if size > 1e10 else 1}f} GB"


def usable_memory(comm: MPI.Comm = MPI.COMM_SELF) -> float:
    """In bytes, over all ranks. Those on one machine, or in one cgroup, share its limit."""
    host = MPI.Get_processor_name()
    group, shared = min(
        [("", psutil.virtual_memory().total), *cgroup_limits()], key=lambda limit: limit[1]
    )
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    own = min([shared, *(limit for limit in limits if limit != resource.RLIM_INFINITY)])
    pools: dict[tuple[str, str], float] = {}
    for pool, limit, part in comm.allgather(((host, group), shared, own)):
        pools[pool] = min(pools.get(pool, 0) + part, limit)
    return sum(pools.values())


def cgroup_limits(root: Path = Path("/")) -> Iterator[tuple[str, int]]:
    """Of this process's group and each above it, in version 1 or 2."""
    membership = root / "proc/self/cgroup"
    lines = membership.read_text().splitlines() if membership.exists() else []
    for _, controllers, name in (line.split(":", 2) for line in lines):
        if not controllers or "memory" in controllers.split(","):
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            for group in (Path(name), *Path(name).parents):
                with suppress(OSError, ValueError):  # there is no such file, or it says "max"
                    folder = root / "sys/fs/cgroup" / controllers / group.relative_to("/")
                    yield str(group), int((folder / file).read_text())
