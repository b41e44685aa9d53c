"""Where compiled code is kept between runs."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


@cache
def native_cache() -> Path:
    """A writable folder for machine code that was built for this kind of processor."""
    from llvmlite import binding as llvm

    processor = llvm.get_host_cpu_name() + llvm.get_host_cpu_features().flatten()
    folder = _root() / _digest(processor.encode())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # a read-only home, as in many containers
        return Path(_scratch().name)
    return folder.resolve()


def compiled[F: Callable[..., object]](function: F) -> F:
    """`numba.njit`, cached with the rest of our machine code and not beside the source."""
    import numba

    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = chosen or str(native_cache() / "numba" / _version_of(function))
    try:
        return numba.njit(cache=True, error_model="numpy")(function)
    finally:
        numba.config.CACHE_DIR = chosen


def _root() -> Path:
    return Path(os.environ.get("MECHANOBIO_CACHE") or user_cache_path("mechanobio"))


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="mechanobio-")


def _version_of(function: Callable[..., object]) -> str:
    """It changes with the function's own file, and with those beside it, which it may call."""
    return _digest_of_sources(Path(function.__code__.co_filename).parent)


@cache
def _digest_of_sources(package: Path) -> str:
    return _digest(b"".join(file.read_bytes() for file in sorted(package.glob("*.py"))))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
