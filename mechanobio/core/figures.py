"""The look that all models' pictures share. Matplotlib's `Figure` needs no display."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

CURVE_COLOUR = "#2a6f97"
_STYLE: dict[Any, object] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a user's name may have dollar signs
}


def styled[**P, T](draw: Callable[P, T]) -> Callable[P, T]:
    """For a function that makes a figure, or adds to one."""
    return rc_context(_STYLE)(draw)


def save(figure: Figure, path: Path) -> None:
    """As PNG. `savefig` would lay the figure out and draw it twice."""
    FigureCanvasAgg(figure).print_png(path)  # type: ignore[no-untyped-call]
