"""The memberships, and the response over the first two inputs. It needs no display."""

from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from mechanobio.core.figures import save, styled
from mechanobio.models.fuzzy.case import FuzzyCase
from mechanobio.models.fuzzy.memberships import Variable

_MOST_INPUTS, _MOST_OUTPUTS, _POINTS = 4, 3, 100


@styled
def draw(path: Path, case: FuzzyCase, result: xr.Dataset) -> None:
    outputs = list(case.responses)[:_MOST_OUTPUTS]
    shown = {
        **dict(list(case.point.items())[:_MOST_INPUTS]),
        **{name: result[name].item() for name in outputs},
    }
    figure = Figure(
        figsize=(6 + 5.5 * len(outputs), max(1.9 * len(shown), 5)),
        dpi=120,
        layout="constrained",
    )
    columns = figure.add_gridspec(1, 1 + len(outputs))
    for axes, (name, value) in zip(
        figure.add_subfigure(columns[0]).subplots(len(shown)), shown.items(), strict=True
    ):
        draw_memberships(axes, name, case.variables[name], case.lag)
        axes.axvline(value, color="black", ls="--", lw=0.8)
    for index, name in enumerate(outputs, start=1):
        panel = figure.add_subfigure(columns[index])
        draw_response(panel, case, name)
        ends = [result[name + end].item() for end in ("_lower", "_upper") if case.lag]
        interval = " ({:.4g} to {:.4g})".format(*ends) if ends else ""
        panel.suptitle(f"{name} = {shown[name]:.4g}{interval} {case.responses[name].unit}")
    save(figure, path)


@styled
def draw_memberships(axes: Axes, name: str, variable: Variable, lag: float | None) -> None:
    x = np.linspace(*variable.range, 400)
    grades = variable.memberships(x, lag)
    for term, lower, upper in zip(variable.terms, grades[0], grades[-1], strict=True):
        (line,) = axes.plot(x, upper, label=term.replace("_", " "), lw=1.2)
        axes.fill_between(x, lower, upper, color=line.get_color(), alpha=0.25, lw=0)
    axes.set(xlabel=_labelled(name, variable), ylabel="membership", ylim=(0, 1.05))
    if len(variable.terms) <= 7:
        axes.legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))


def draw_response(figure: SubFigure, case: FuzzyCase, output: str) -> None:
    """Other inputs have the case's values. It is blank where no rule fires."""
    names = list(case.inputs)[:2]
    grids = np.meshgrid(*(np.linspace(*case.inputs[name].range, _POINTS) for name in names))
    response = case.evaluate(dict(zip(names, grids, strict=True)))
    labels = [_labelled(name, case.variables[name]) for name in (*names, output)]
    if len(names) == 1:
        axes = figure.add_subplot(xlabel=labels[0], ylabel=labels[1])
        axes.plot(*grids, response[output])
        if case.lag:
            axes.fill_between(
                grids[0], response[f"{output}_lower"], response[f"{output}_upper"], alpha=0.25
            )
        return
    scene = figure.add_subplot(
        projection="3d", xlabel=labels[0], ylabel=labels[1], zlabel=labels[2], azim=-130
    )
    scene.plot_surface(*grids, response[output].values, cmap="viridis", lw=0)
    scene.set_box_aspect(None, zoom=0.88)


def _labelled(name: str, variable: Variable) -> str:
    return f"{name} ({variable.unit})" if variable.unit else name
