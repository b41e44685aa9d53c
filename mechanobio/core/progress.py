"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_SECONDS_BETWEEN_LOGGED_UPDATES = 1.0  # mpirun and batch jobs give no terminal


@contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[float, str], None]]:
    """Yields a function to call with the fraction that is done and what is happening."""
    if not shown:
        yield lambda _fraction, _activity: None
        return
    with tqdm(
        total=1.0,
        miniters=0,
        mininterval=0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOGGED_UPDATES,
        bar_format="{percentage:3.0f}% |{bar:30}| {elapsed} {desc}",
    ) as bar:

        def report(fraction: float, activity: str) -> None:
            bar.set_description_str(activity, refresh=False)
            bar.update(min(fraction, 1.0) - bar.n)
            if fraction == 0:  # what comes before the first step, such as compiling, may be slow
                bar.refresh()

        yield report
