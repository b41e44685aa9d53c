"""Ctrl-C and a scheduler's SIGTERM, which compiled code turns into other errors, or swallows."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def interruptible(
    deferred: bool = False, on_stop: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """If a signal raises `KeyboardInterrupt` in the block, the block ends in one, come what may.

    With `deferred`, it first runs to its end. `on_stop` is called before anything unwinds.
    """
    handlers = {
        number: handler
        for number in _STOP_SIGNALS
        if threading.current_thread() is threading.main_thread()
        and callable(handler := signal.getsignal(number))
    }
    waiting: list[int] = []
    stops: list[BaseException] = []

    def handle(number: int, frame: FrameType | None) -> None:
        try:
            handlers[signal.Signals(number)](number, frame)
        except BaseException as stop:
            stops.append(stop)
            on_stop()
            raise

    for number in handlers:
        signal.signal(number, (lambda number, _: waiting.append(number)) if deferred else handle)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for received in waiting:
            handle(received, None)
        if stops:
            raise stops[0] from None
