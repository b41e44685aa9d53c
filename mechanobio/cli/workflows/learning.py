"""`mechanobio learn`: a fuzzy case from experiments, and its held-out error."""

from pathlib import Path

import numpy as np
import xarray as xr

from mechanobio.applications import rule_learning
from mechanobio.core.case import Case
from mechanobio.core.files import write_whole
from mechanobio.core.output import OutputFolder
from mechanobio.core.results import stored_attributes, write_stored

LEARNED, COMPARISON = "learned.toml", "comparison.nc"


def learn(case: Case, experiments: Path, out: Path, afresh: bool, overwrite: bool) -> xr.Dataset:
    with OutputFolder(out, [COMPARISON, LEARNED], overwrite) as output:
        learned = rule_learning.learn(case, experiments, afresh)
        write_whole(learned.case.to_toml(out).encode(), output.draft / LEARNED)
        write_stored(
            learned.comparison.assign_attrs(stored_attributes()), output.draft / COMPARISON
        )
        output.publish()
    return learned.comparison


def summary_of_learning(comparison: xr.Dataset) -> str:
    lines = [f"RMS error on experiments that were left out, in {comparison.attrs['folds']} folds:"]
    for output, unit in zip(comparison["output"].values, comparison["unit"].values, strict=True):
        lines.append(f"{output} ({unit})" if unit else str(output))
        for error in comparison["rms_error"].sel(output=output):
            figure = f"{error:.3g}" if np.isfinite(error) else "none: no rule fires at some of them"
            lines.append(f"  {error['method'].item():<18}{figure}")
    if comparison.attrs["kept_rules"]:
        lines.append(
            "If the case's rules and terms were written from these experiments, its error is "
            "flattered. --afresh learns the rules in each fold."
        )
    return "\n".join(lines)
