"""Whether stored runs are still what the model gives: a few are made again, and compared.

That finds what no description can show, such as a data file that a function reads, or numerics
that another release has changed.
"""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.results import stored_attributes
from mechanobio.studies.campaign.alignment import aligned
from mechanobio.studies.campaign.store import RunName
from mechanobio.studies.campaign.subjects import Subject
from mechanobio.surrogates.arrays import Array

_CHEAP_SECONDS, _CHEAP_SHARE = 1.0, 0.05  # the latter of all the stored runs' time
_MOST_ON_A_LEVEL, _MOST_SECONDS_ON_A_LEVEL = 12, 10.0  # if there is cause for doubt
_SOLVER_TOLERANCE, _ROUNDING = 1e-3, 1e-8  # of an output's largest value
_REPEATS_IF_RANDOM = 4
_MOST_SCATTERS = 30.0  # Student's law of so few repeats has heavy tails


def runs_to_repeat(
    subject: Subject,
    stored: Mapping[RunName, xr.Dataset],
    extended: set[str],
    unproven: bool,
    changed: list[str],
) -> list[RunName]:
    """Of the finished runs in `stored`. Levels that are `extended` are about to get more.

    A user's code is `unproven` until it has repeated a run. Some variables may have `changed`.
    """
    seconds = {name: result.attrs["seconds"] for name, result in stored.items()}
    cheap = max(_CHEAP_SECONDS, _CHEAP_SHARE * sum(seconds.values()))
    chosen: list[RunName] = []
    for level in subject.levels:
        names = [name for name in stored if name.level == level]
        if not names:
            continue
        names.sort(key=lambda name: _size(stored[name]))
        # An extreme run is the least likely to lie on a plateau, where a change would not show.
        sizes = np.array([_size(stored[name]) for name in names])
        extreme = names[np.abs(sizes - np.median(sizes)).argmax()]
        upgraded = all(_is_of_other_versions(stored[name]) for name in names)
        if unproven and changed:
            count = np.clip(_MOST_SECONDS_ON_A_LEVEL // seconds[extreme], 1, _MOST_ON_A_LEVEL)
            spread = np.linspace(0, len(names) - 1, int(count) - 1).round().astype(int)
            chosen += dict.fromkeys([extreme, *(names[row] for row in spread)])
        elif (unproven and (not chosen or seconds[extreme] <= cheap)) or (
            upgraded and level in extended and not subject.is_stochastic
        ):
            chosen.append(extreme)
    return chosen


def difference(
    subject: Subject, stored: xr.Dataset, repeat: Callable[[], xr.Dataset], changed: list[str]
) -> str | None:
    """What the stored run was made with, if it is not what `repeat` gives."""
    exact = subject.can_be_forked and not _is_of_other_versions(stored)
    tolerance, repeats = _ROUNDING if exact else _SOLVER_TOLERANCE, [repeat()]
    found = _mismatch(stored, repeats, tolerance)
    if found and subject.can_be_forked and "failure" not in repeats[0].attrs:  # it may be random
        repeats += [repeat() for _ in range(_REPEATS_IF_RANDOM - 1)]
        found = _mismatch(stored, repeats, tolerance)
        if changed and not found:
            return f"another {', '.join(changed)}, in a function whose noise would hide the effect"
    if not found:
        return None
    inputs = ", ".join(
        f"{name} = {value:.5g}"
        for name, value in zip(
            subject.space.names, np.atleast_1d(stored.attrs["inputs"]), strict=True
        )
    )
    cause = "other code or data"
    if changed:
        cause = f"another {', '.join(changed)}"
    elif _is_of_other_versions(stored) and not subject.has_users_code:
        cause = "another release's numerics, so it can be read but not extended"
    return f"{cause}: on level {stored.attrs['level']!r}, its run at {inputs} {found}"


def _mismatch(stored: xr.Dataset, repeats: list[xr.Dataset], tolerance: float) -> str | None:
    for each in repeats:
        if failure := each.attrs.get("failure"):
            return f"finished, and now fails: {failure}"
    for name, before in stored.data_vars.items():
        if any(name not in each for each in repeats):
            return f"gave {name}, and now does not"
        if before.dtype.kind not in "biuf" or not before.size:
            continue
        try:
            now = np.array([_numbers(aligned(each[name], before)) for each in repeats])
        except InputError as error:
            return f"now differs: {error}"
        old = _numbers(before)
        gaps = np.abs(now.mean(axis=0) - old)
        scatter = np.sqrt(now.var(axis=0).mean())
        allowed = tolerance * np.abs(old).max() + _MOST_SCATTERS * scatter
        if (np.sqrt((gaps**2).mean()) if scatter else gaps.max()) > allowed:
            at = gaps.argmax()
            return f"gave {name} = {old[at]:.6g}, and now gives {now[0, at]:.6g}"
    return None


def _numbers(variable: xr.DataArray) -> Array:
    """An event that was not reached is infinite, and huge values would overflow when squared."""
    return variable.values.astype(float).ravel().clip(-1e150, 1e150)


def _size(result: xr.Dataset) -> float:
    numeric = (each for each in result.data_vars.values() if each.dtype.kind in "biuf")
    return float(sum(np.abs(_numbers(each)).sum() for each in numeric))


def _is_of_other_versions(result: xr.Dataset) -> bool:
    return result.attrs["versions"] != stored_attributes()["versions"]
