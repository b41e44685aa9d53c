"""Both examples against the output of the authors' program, within sampling error."""

import numpy as np
import pandas as pd
import pytest

from tests.tumour.support import CHIP, IMMUNE, case_of, replicates

pytestmark = pytest.mark.shared
THEIR_NAMES = {
    "tumour": "tumour_alive",
    "dead_tumour": "tumour_dead",
    "active_t": "t_active",
    "suppressed_t": "t_suppressed",
}


def scores(ours, theirs):
    """Differences of means in standard errors, with a pooled variance: they have few replicates."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    squares = sum(((each - each.mean(axis=0)) ** 2).sum(axis=0) for each in (ours, theirs))
    variance = squares / (len(ours) + len(theirs) - 2) * (1 / len(ours) + 1 / len(theirs))
    busy = (variance > 0) & (ours.mean(axis=0) >= 2)  # rarer counts are far from normal
    return ((ours.mean(axis=0) - theirs.mean(axis=0))[busy] / np.sqrt(variance[busy])).ravel()


def profile(run, name):
    kinds = run["cell_type"].values[run["type"]]
    places = np.column_stack([run["x"], run["y"]])
    centre = places[np.isin(kinds, ["tumour", "dead_tumour"])].mean(axis=0)
    return np.histogram(np.hypot(*(places - centre)[kinds == name].T), np.arange(0, 601, 50))[0]


def compare(folder, name, path, days):
    runs = replicates(case_of(path, output__times=[f"{day} day" for day in days]), 30)
    counts = pd.read_csv(folder / f"{name}_original_counts.csv").set_index(["hour", "replicate"])
    rings = pd.read_csv(folder / f"{name}_original_radial_profile.csv").query(f"day == {days[-1]}")
    over_time, in_rings = [], []
    for ours, theirs in THEIR_NAMES.items():
        if theirs in counts:
            reference = counts[theirs].unstack().loc[[24 * day for day in days]].T
            over_time += list(scores([run["count"].sel(cell_type=ours) for run in runs], reference))
            table = rings.pivot(index="replicate", columns="r_from_um", values=theirs)
            reference = table.reindex(columns=range(0, 600, 50)).fillna(0)
            in_rings += list(scores([profile(run, ours) for run in runs], reference))
    return runs, counts, np.array(over_time), np.array(in_rings)


@pytest.mark.parametrize(
    ("name", "path", "days"),
    [("example1", IMMUNE, [1, 2, 4, 6, 8, 10]), ("example2_k15", CHIP, [1, 2, 3])],
)
def test_counts_and_radial_profiles(name, path, days, shared):
    runs, counts, over_time, in_rings = compare(shared / "data" / "tumour", name, path, days)
    for found in (over_time, in_rings):
        assert len(found) >= 6
        assert np.abs(found).max() < 3.3
        assert np.sqrt(np.mean(found**2)) < 1.6
    if "mean_pdl1" in counts:
        ours, theirs = (
            [[1e3 * run["mean_pdl1"][-1]] for run in runs],
            1e3 * counts.loc[240, ["mean_pdl1"]],
        )
        assert abs(scores(ours, theirs).item()) < 3
