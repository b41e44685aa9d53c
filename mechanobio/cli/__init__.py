"""The `mechanobio` command: parse, call, print."""

import gc
import os
import signal
import sys

import typer

from mechanobio.cli import design  # noqa: F401  (it adds its commands to the app)
from mechanobio.cli.commands import app
from mechanobio.cli.printing import say
from mechanobio.core.errors import MechanobioError
from mechanobio.core.interrupts import interruptible

_INTERRUPTED = 130
# Python's 700 would have it search the libraries' half a million objects again and again.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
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
    except MechanobioError as error:
        say(f"error: {error}".replace("\n", "\n       "), err=True)
        status = error.exit_status
    except MemoryError as error:
        from mechanobio.core.parallel import abandon

        typer.echo(f"error: out of memory; finished work is kept. {error}", err=True)
        abandon(status := 1)
    except typer.TyperException as error:
        say(f"error: {error.format_message()}\nTry 'mechanobio --help'.", err=True)
        status = error.exit_code
    if status == _INTERRUPTED:
        for number in (signal.SIGINT, signal.SIGTERM):  # a scheduler may signal twice
            signal.signal(number, signal.SIG_IGN)
        from mechanobio.core.parallel import abandon

        say("interrupted: earlier results, and the finished runs of a study, are kept", err=True)
        abandon(status)
        os._exit(status)  # an interrupt inside numba can leave objects that crash when freed
    gc.freeze()  # or Python would take the libraries apart, object by object, as it ends
    sys.exit(status)
