"""Compiles UFL for this processor, into a cache that a killed or concurrent job cannot spoil.

FFCx marks a compile in progress with a file that others wait on, for ever if its owner died.
Here each process compiles in a folder of its own, and renames it into place when it is whole.
"""

import ctypes
import os
import shutil
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ffcx.naming
import numpy as np
import ufl
from cffi import VerificationError
from dolfinx import fem, jit
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.core.cache import native_cache
from mechanobio.core.errors import ComputationError
from mechanobio.fem.symbols import Expr

# Not -ffast-math: an inverted element has to show as NaN.
_FLAGS = [
    "-O3",
    "-march=native",
    "-g0",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-signed-zeros",
    "-fassociative-math",
    "-freciprocal-math",
    "-ffp-contract=fast",
]
_KERNEL = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 7)  # ufcx_tabulate_tensor_float64


def compile_form(form: ufl.Form) -> fem.Form:
    return _through_cache(
        form, lambda options: fem.form(form, jit_options=options, jit_comm=MPI.COMM_SELF)
    )


def compile_expression(expression: Expr, points: NDArray[np.float64]) -> fem.Expression:
    return _through_cache(
        (expression, points),
        lambda options: fem.Expression(expression, points, MPI.COMM_SELF, jit_options=options),
    )


def compile_pointwise(expression: Expr) -> Any:
    """A C function that numba can call, for an expression of one `abstract_constant`.

    It adds the expression's value to its first argument, and reads the constant from its third.
    """
    request = (expression, np.zeros((1, 1)))
    compiled, module, _ = _through_cache(
        request, lambda options: jit.ffcx_jit(MPI.COMM_SELF, request, jit_options=options)
    )
    return _KERNEL(int(module.ffi.cast("uintptr_t", compiled.tabulate_tensor_float64)))


def _through_cache[T](source: Any, build: Callable[[dict[str, Any]], T]) -> T:
    # FFCx compiles anew for each installation of Python, which must not happen in a shared folder.
    setting = repr((_FLAGS, sysconfig.get_config_vars("CFLAGS", "SOABI")))
    folder = native_cache() / ffcx.naming.compute_signature([source], setting)
    options = {"cffi_extra_compile_args": _FLAGS}
    if folder.is_dir():
        return build({**options, "cache_dir": folder})
    draft = Path(tempfile.mkdtemp(prefix="unfinished-", dir=folder.parent))
    try:
        with _usable_compiler():
            compiled = build({**options, "cache_dir": draft})
        with suppress(OSError):  # another process got there first
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return compiled


@contextmanager
def _usable_compiler() -> Iterator[None]:
    """A container inherits the host's CC, which names a compiler that it does not have."""
    chosen = os.environ.get("CC", "").split()
    foreign = os.environ.pop("CC") if chosen and not shutil.which(chosen[0]) else None
    try:
        yield
    except VerificationError as error:
        raise ComputationError(
            f"a kernel could not be compiled: {error}. Check CC, CFLAGS and LDFLAGS, or unset them"
        ) from None
    finally:
        if foreign:
            os.environ["CC"] = foreign
