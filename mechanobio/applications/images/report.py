"""The report of a calibration to an image."""

from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mechanobio.studies.report import calibration_context, write_page
from mechanobio.studies.report.figures import embedded, plain_text, row_of_axes


def write_image_report(path: Path, title: str, posterior: xr.Dataset) -> None:
    write_page(
        path,
        "image_calibration.html",
        __package__,
        title=title,
        **calibration_context(posterior),
        images=_target_and_nearest(posterior),
        search="best" in posterior and _search(posterior),
    )


@embedded
def _target_and_nearest(posterior: xr.Dataset) -> Figure:
    columns = {"target": posterior["target"]}
    if "best_image" in posterior:
        columns["search's best"] = posterior["best_image"]
    columns |= {f"run {each['nearest_run'].item()}": each for each in posterior["nearest_images"]}
    channels = posterior["channel"].values
    figure = Figure(figsize=(9, 8.6 / len(columns) * len(channels) + 0.4), layout="constrained")
    grid = figure.subplots(len(channels), len(columns), squeeze=False)
    for column, (title, image) in zip(grid.T, columns.items(), strict=True):
        column[0].set_title(title)
        for axes, plane in zip(column, image.values, strict=True):
            axes.imshow(plane.T, origin="lower", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[], frame_on=False)
    for axes, channel in zip(grid[:, 0], channels, strict=True):
        axes.set_ylabel(plain_text(channel))
    return figure


@embedded
def _search(found: xr.Dataset) -> Figure:
    figure, (axes,) = row_of_axes(1)
    distances = found["searched_distance"].where(np.isfinite)
    axes.plot(found["generation"], distances, ".", color="0.6", markersize=3)
    axes.plot(found["generation"], distances.mean("individual"), "o-", label="mean")
    axes.plot(found["generation"], distances.min("individual"), "o-", label="least")
    axes.set(xlabel="generation", ylabel="learned distance to the target", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend()
    return figure
