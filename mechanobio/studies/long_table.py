"""Predictions as CSV, with a line for each value."""

import csv
import io

import numpy as np
import xarray as xr

from mechanobio.core.spreadsheets import as_text
from mechanobio.studies.labelled import unit_of


def as_csv(prediction: xr.Dataset, output: str) -> str:
    sizes = prediction["mean"].sizes
    names = {str(name): str(name) for name in (*sizes, *prediction.coords)}
    names |= {"mean": output, "sd": f"{output}_sd", "extrapolated": "extrapolated"}
    headings = [
        as_text(heading + (f" ({unit})" if (unit := unit_of(prediction[name])) else ""))
        for name, heading in names.items()
    ]
    # Most columns repeat a few values, so each is put in words before it is spread over the lines.
    columns = [
        _in_words(prediction[name].variable).set_dims(sizes).values.ravel().tolist()
        for name in names
    ]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(headings)
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()


def _in_words(variable: xr.Variable) -> xr.Variable:
    cells = map(str, variable.values.ravel().tolist())
    words = list(cells if variable.dtype.kind in "biuf" else map(as_text, cells))
    return xr.Variable(variable.dims, np.array(words, object).reshape(variable.shape))
