"""The grey threshold between metal and the rest, if the histogram is clearly bimodal."""

from itertools import chain, pairwise
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mechanobio.geometry.images.stack import Stack

type Values = NDArray[np.floating]

_MOST_LABELS = 5  # an image with so few values has one for each phase
_BINS = 200
_FEWEST = 20  # sampled voxels that can make a phase
_ON_PLATEAU = 0.3  # the least share of a phase's voxels that are like their neighbours
_SEEN, _CLEAR = 1.5, 4.0  # a peak's height over the valley beside it


def automatic_threshold(stack: Stack) -> tuple[float, bool]:
    """The threshold, and whether the image is a mask, with two values only."""
    stencils, extremes = _sample(stack)
    values = stencils[0][np.isfinite(stencils[0])]
    levels = np.unique(np.append(values, extremes))
    if levels.size < 2:
        content = f"every voxel has the value {levels[0]:g}" if levels.size else "it has no numbers"
        raise ValueError(f"the image shows nothing: {content}")
    if levels.size == 2:
        return float(levels.mean()), True

    if levels.size <= _MOST_LABELS:
        phases, clear = levels, False
    else:
        stencils = stencils[:, np.isfinite(stencils).all(axis=0)]
        phases, clear = _peaks(stencils, levels)
        # A scanner pads its field of view with one value, beside which all else may seem one phase.
        if clear and levels[1] > phases.mean():
            within, _ = _peaks(stencils[:, (stencils > levels[0]).all(axis=0)], levels[1:])
            phases, clear = np.append(levels[0], within), within.size == 1
    if clear:
        threshold = _otsu(values, *phases)
        if abs(threshold - phases.mean()) < np.ptp(phases) / 4:  # or noise has drawn it away
            return threshold, False

    between = " or ".join(f"{(low + high) / 2:.5g}" for low, high in pairwise(phases))
    advice = "give `threshold`, above which is metal"
    advice += f" ({between} lies between the phases)" if between else ""
    advice += ", or in a segmentation its `label`"
    if phases.size > 2:
        places = ", ".join(f"{phase:.5g}" for phase in phases)
        raise ValueError(f"the image has {phases.size} phases, near the values {places}; {advice}")
    raise ValueError(
        f"the values, from {levels[0]:.5g} to {levels[-1]:.5g}, do not fall into two clear phases; "
        + advice
    )


def _sample(stack: Stack) -> tuple[Values, Values]:
    """Voxels (first row) with their six neighbours, and the extremes of each slice."""
    pages, rows, columns = stack.shape
    each = -(-int(np.clip(prod(stack.shape) // 100, 1 << 17, 1 << 20)) // pages)
    random = np.random.default_rng(0)
    stencils, extremes = [], []
    slices = iter(stack)
    below = here = next(slices)
    for following in chain(slices, [None]):
        above = here if following is None else following
        chosen = random.choice(here.size, min(each, here.size), replace=False, shuffle=False)
        y, x = np.divmod(chosen, columns)
        lower = [below[y, x], here[np.maximum(y - 1, 0), x], here[y, np.maximum(x - 1, 0)]]
        next_y, next_x = np.minimum(y + 1, rows - 1), np.minimum(x + 1, columns - 1)
        stencils.append(
            np.array([here[y, x], *lower, above[y, x], here[next_y, x], here[y, next_x]])
        )
        finite = here[np.isfinite(here)] if here.dtype.kind == "f" else here
        extremes += [finite.min(), finite.max()] if finite.size else []
        below, here = here, above
    exact = np.result_type(here, np.float32)
    return np.concatenate(stencils, axis=1, dtype=exact), np.array(extremes, exact)


def _peaks(stencils: Values, levels: Values) -> tuple[Values, bool]:
    """The commonest value of each phase, and whether they are two beyond doubt."""
    from scipy.signal import find_peaks

    despeckled = np.sort(np.median(stencils, axis=0))[_FEWEST // 2 : -_FEWEST // 2]
    if despeckled.size == 0 or despeckled[0] == despeckled[-1]:
        return levels[:1], False
    span = float(despeckled[-1] - despeckled[0])
    edges = despeckled[0] + span * np.linspace(-0.5, 1.5, 2 * _BINS + 1)
    blur = max(0.025, float(np.median(np.diff(levels))) / span) * _BINS

    def near(values: Values) -> Values:
        counts = np.histogram(values, edges)[0].astype(float)
        return ndimage.gaussian_filter1d(counts, blur) * blur * np.sqrt(2 * np.pi)

    # The blur of a flat face has peaks of its own, so only voxels on a plateau are counted.
    slopes = np.abs(stencils[1:] - stencils[0]).reshape(2, 3, -1).min(axis=0).max(axis=0)
    plateaus = near(stencils[0, slopes <= max(2 * np.median(slopes), 0.03 * span)])
    peaks, _ = find_peaks(
        np.log(plateaus + _FEWEST), prominence=np.log(_SEEN), distance=_BINS // 10
    )
    real = plateaus[peaks] > _ON_PLATEAU * near(stencils[0])[peaks]
    real[:1] = real[-1:] = True  # blur lies only between phases
    peaks = peaks[real]
    phases = (edges[peaks] + edges[peaks + 1]) / 2
    if peaks.size != 2:
        return phases, False
    parted = plateaus[peaks].min() > _CLEAR * plateaus[peaks[0] : peaks[1]].min()
    # A little metal in much bone may make no peak, but is still far brighter than the bone.
    brightest = despeckled[-1] - phases[1] < (phases[1] - phases[0]) / 2
    return phases, bool(parted and brightest)


def _otsu(values: Values, dark: float, bright: float) -> float:
    """Otsu's optimum, midway between the means of its two classes, sought between the phases.

    Sought everywhere, it would split the noise of the background when the implant is small.
    """
    margin = bright - dark
    values = values[(values > dark - margin) & (values < bright + margin)].astype(np.float64)
    threshold = (dark + bright) / 2
    for _ in range(10):
        above = values > threshold
        threshold = (values[above].mean() + values[~above].mean()) / 2
    return float(threshold)
