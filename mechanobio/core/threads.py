"""Threads multiplied by ranks make solves crawl."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def one_thread() -> AbstractContextManager[object]:
    """Keep BLAS and OpenMP to one thread a rank, unless the user has chosen a number."""
    if any(name in os.environ for name in _THREAD_SETTINGS):
        return nullcontext()
    return _thread_pools(len(sys.modules)).limit(limits=1)


@cache
def _thread_pools(_modules_loaded: int) -> ThreadpoolController:
    """Searching for thread pools is slow, and only an import can bring a new one."""
    return ThreadpoolController()
