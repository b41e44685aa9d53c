"""Where compiled code is kept between runs."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numba
from llvmlite import binding as llvm
from platformdirs import user_cache_path


@cache
def native_cache() -> Path:
    """A writable folder for machine code that was built for this kind of processor."""
    processor = llvm.get_host_cpu_name() + llvm.get_host_cpu_features().flatten()
    name = hashlib.sha256(processor.encode()).hexdigest()[:12]
    folder = Path(os.environ.get("MECHANOBIO_CACHE") or user_cache_path("mechanobio")) / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # a read-only home, as in many containers
        return Path(_scratch().name)
    return folder.resolve()


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="mechanobio-")


@cache
def _version_of(package: Path) -> str:
    """Numba notices a change in a function's own file, but not in those of what it calls."""
    sources = b"".join(file.read_bytes() for file in sorted(package.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


def compiled[F: Callable[..., object]](function: F) -> F:
    """`numba.njit`, cached with the rest of our machine code and not beside the source."""
    chosen, package = numba.config.CACHE_DIR, Path(function.__code__.co_filename).parent
    numba.config.CACHE_DIR = chosen or str(native_cache() / "numba" / _version_of(package))
    try:
        return numba.njit(cache=True, error_model="numpy")(function)
    finally:
        numba.config.CACHE_DIR = chosen
