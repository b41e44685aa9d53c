"""Code that may crash its process, or hang: a user's run, or a library on a damaged file."""

import faulthandler
import multiprocessing
import os
import pickle
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from mechanobio.core.interrupts import interruptible

_GRACE = 2.0  # times the limit, after which a run that could not be stopped ends its process
_SECONDS_TO_FOLLOW = 1.0  # a kill of the whole job reaches this process within them


class Crash(Exception):
    """The process of a run ended without a result."""


class TimeLimitError(Crash):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"it did not end within the time limit of {seconds:g} s")


def in_a_child[T](action: Callable[[], T], time_limit: float | None) -> T:
    """In a forked process, so that it need not be picklable. Its side effects are lost."""
    # A pool's worker is denied children lest they outlive it, which this one does not.
    multiprocessing.current_process().daemon = False
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe()  # a socket, which has a larger buffer
    child = context.Process(target=_send_result, args=(action, sender))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads
        child.start()
    sender.close()
    try:
        if not receiver.poll(time_limit):
            assert time_limit
            raise TimeLimitError(time_limit)
        with open(receiver.fileno(), "rb", closefd=False) as stream:
            result = pickle.load(stream)
        child.join(_SECONDS_TO_FOLLOW)
        return result
    except (EOFError, pickle.UnpicklingError):
        child.join()
        raise _ending_of(child.exitcode or 0) from None
    finally:
        if child.is_alive():
            with suppress(psutil.Error):
                for descendant in psutil.Process(child.pid).children(recursive=True):
                    descendant.kill()
            child.kill()
        child.join()
        receiver.close()


@contextmanager
def within(seconds: float | None) -> Iterator[None]:
    """Raises `TimeLimitError` after so long, as soon as Python has control."""
    if not seconds or threading.current_thread() is not threading.main_thread():
        yield
        return
    error, expired = TimeLimitError(seconds), []

    def expire(*_: object) -> None:
        expired.append(True)
        raise error

    earlier = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
        if expired:  # compiled code turns it into other errors
            raise error from None


@contextmanager
def recording_crashes(trace: Path, time_limit: float | None) -> Iterator[None]:
    """For `crash_in` to read. A kill from outside leaves no record, and so is no failure."""
    was_enabled = faulthandler.is_enabled()
    with trace.open("a") as file:
        faulthandler.enable(file, all_threads=False)
        if time_limit:
            faulthandler.dump_traceback_later(_GRACE * time_limit + 10, file=file, exit=True)
        try:
            # An interrupt can leave compiled code in a state that then crashes.
            with interruptible(on_stop=faulthandler.disable):
                yield
        finally:
            if time_limit:
                faulthandler.cancel_dump_traceback_later()
            faulthandler.disable()
            if was_enabled and sys.__stderr__:
                faulthandler.enable(sys.__stderr__)


def crash_in(trace: Path) -> str | None:
    record = trace.read_text(errors="replace") if trace.exists() else ""
    if fault := re.search(r"Fatal Python error: (.*)", record):
        return f"it crashed: {fault[1]}"
    return "it did not end within its time limit" if "Timeout (" in record else None


def _send_result(action: Callable[[], object], sender: Connection) -> None:
    def follow_the_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_the_parent, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    with open(sender.fileno(), "wb", closefd=False) as stream:
        pickle.dump(action(), stream, protocol=5)  # which, unlike `send`, copies no array


def _ending_of(status: int) -> BaseException:
    if status >= 0:
        return Crash(f"it ended its process, with status {status}")
    if -status in (signal.SIGINT, signal.SIGTERM):
        return KeyboardInterrupt()
    if -status == signal.SIGKILL:
        time.sleep(_SECONDS_TO_FOLLOW)
        return Crash("it was killed, perhaps for want of memory")
    return Crash(f"it crashed: {signal.strsignal(-status)}")
