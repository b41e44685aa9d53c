"""The `mechanobio` command: parse, call, print."""

import gc
import os
import signal
import sys
import traceback
from functools import partial

import typer

from mechanobio.cli import cases, design, studies  # noqa: F401  (they add their commands)
from mechanobio.cli.options import app
from mechanobio.cli.printing import say
from mechanobio.core.errors import MechanobioError
from mechanobio.core.interrupts import interruptible

_INTERRUPTED = 130


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # before numpy starts its threads
    if int(os.environ.get("MPI_LOCALNRANKS", 1)) > (os.cpu_count() or 1):
        os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")  # or waiting ranks spin
    os.environ["PETSC_OPTIONS"] = f"-no_signal_handler {os.environ.get('PETSC_OPTIONS', '')}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's time limit
    try:
        with interruptible():
            status = app(prog_name="mechanobio", standalone_mode=False)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except typer.TyperException as error:
        say(f"error: {error.format_message()}\nTry 'mechanobio --help'.", err=True)
        status = error.exit_code
    except Exception as error:
        from mechanobio.core.parallel import report_failure

        status = error.exit_status if isinstance(error, MechanobioError) else 1
        report_failure(partial(typer.echo, _message(error), err=True), status)
    if status == _INTERRUPTED:
        for number in (signal.SIGINT, signal.SIGTERM):  # a scheduler may signal twice
            signal.signal(number, signal.SIG_IGN)
        from mechanobio.core.parallel import abandon

        say("interrupted: earlier results, and the finished runs of a study, are kept", err=True)
        abandon(status)
        os._exit(status)  # an interrupt inside numba can leave objects that crash when freed
    gc.freeze()  # or Python would take most of a second to free the libraries as it ends
    sys.exit(status)


def _message(error: Exception) -> str:
    """A traceback only for a fault of our own, or of an installed model."""
    from mechanobio.core.plugins import describe_failure, users_frames

    if isinstance(error, MechanobioError):
        return f"error: {error}".replace("\n", "\n       ")
    if isinstance(error, MemoryError):
        return f"error: out of memory; finished work is kept. {error}"
    if users_frames(error):
        return f"error: {describe_failure(error)}"
    return "".join(traceback.format_exception(error)).rstrip()
