"""The adapter to Gmsh, pyvista and meshio: which reads a file, and how it is kept from harm."""

import faulthandler
import os
import re
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from mechanobio.core.crashes import Crash, in_a_child
from mechanobio.core.errors import suggest
from mechanobio.geometry.formats.contents import Contents

_MOST_MEMORY = 12 * 10**9  # bytes
_GMSH = (".med", ".unv", ".bdf", ".nas")
_GMSH_HEADING = re.compile(rb"(\xef\xbb\xbf)?\$(MeshFormat|Comments|NOD)")
_VTK = ".vtu .vtk .vtp .pvtu .pvd .vtm .vtkhdf .vts .vtr .vti .xdmf .xmf .e .exo .ex2 .obj .ply"
_VTK_INTERNALS = re.compile(r"^ERROR: .*?\n.*?\): |\n.*|No update piece.*", re.DOTALL)


def read_with_library(path: Path, part: str | None) -> Contents:
    """Each format goes to the library that keeps its names."""
    suffix, time_limit = path.suffix.lower(), None
    if part is not None and suffix not in (".xdmf", ".xmf"):
        raise ValueError(f"it has no part {part!r}; {suggest(part, [])}")
    with path.open("rb") as file:
        start = file.read(60)
    # Gmsh would run any other text as a script. It may be ANSYS's, which meshio reads.
    is_gmsh = suffix == ".msh" and _GMSH_HEADING.match(start)
    if suffix in _VTK.split() and b"\nwritten by meshio" not in start:  # in types that VTK lacks
        from mechanobio.geometry.formats.through_vtk import read_with_vtk

        read = partial(read_with_vtk, path, part)
    elif is_gmsh or suffix in _GMSH:
        from mechanobio.geometry.formats.through_gmsh import read_with_gmsh

        read = partial(read_with_gmsh, path)
    else:
        from mechanobio.geometry.formats.through_meshio import read_with_meshio

        read = partial(read_with_meshio, path)
        time_limit = 10 + 5e-6 * path.stat().st_size  # some of its readers miss a file's end
    try:  # on a damaged file each of them can also exit, or crash its process
        found = in_a_child(partial(_quietly, read), time_limit)
    except Crash as crash:
        found = f"it is damaged or cut short, and its reader failed: {crash}"
    if isinstance(found, str):
        raise ValueError(found)
    return found


def _quietly(read: Callable[[], Contents]) -> Contents | str:
    faulthandler.disable()
    for fault in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE):  # PETSc would abort all of MPI
        signal.signal(fault, signal.SIG_DFL)
    sys.stdout = sys.stderr = nowhere = Path(os.devnull).open("w")  # noqa: SIM115
    limit = psutil.Process().memory_info().vms + _MOST_MEMORY  # a damaged count may ask for any
    with suppress(ValueError):  # if the job's own limit is lower
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    os.environ["HDF5_USE_FILE_LOCKING"] = "FALSE"  # which some clusters' file systems lack
    for stream in (1, 2):
        os.dup2(nowhere.fileno(), stream)
    try:
        return read()
    except UnicodeDecodeError:
        return "it is damaged, or its text is not UTF-8; save it with that encoding"
    except Exception as error:
        if type(error) is ValueError:
            return str(error)
        cause = _VTK_INTERNALS.sub("", str(error))
        return f"it is damaged or cut short ({cause or type(error).__name__})"
