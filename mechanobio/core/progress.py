"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

_SECONDS_BETWEEN_UPDATES = 0.2
_SECONDS_BETWEEN_LOGGED_UPDATES = 1.0  # mpirun and batch jobs give no terminal
_NEARLY = 0.99  # files may remain to be written after the last step


@contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[float, str], None]]:
    """Yields a function to call with the fraction that is done and what is happening.

    A thread draws the bar, so that its clock runs on through compiling, long steps and pictures.
    """
    if not shown:
        yield lambda _fraction, _activity: None
        return
    from tqdm import tqdm

    pause = _SECONDS_BETWEEN_UPDATES if sys.stderr.isatty() else _SECONDS_BETWEEN_LOGGED_UPDATES
    ended = Event()
    with tqdm(total=1.0, bar_format="{percentage:3.0f}% |{bar:30}| {elapsed} {desc}") as bar:

        def report(fraction: float, activity: str) -> None:
            bar.n = min(fraction, _NEARLY)
            bar.set_description_str(activity, refresh=not bar.desc)

        def keep_drawing() -> None:
            while not ended.wait(pause):
                bar.refresh()

        drawing = Thread(target=keep_drawing, daemon=True)
        drawing.start()
        try:
            yield report
        finally:
            ended.set()
            drawing.join()
        if bar.n == _NEARLY:
            bar.n = 1.0
