"""The waveforms of a heartbeat, and what flow does to the conductivity of blood."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import PchipInterpolator

from mechanobio.core.arrays import Array
from mechanobio.models.impedance.settings import Heartbeat

_USUAL_SYSTOLE = 0.3  # of the period
_WIDEST_AT = 2 / 3  # of systole


def strain(beat: Heartbeat, times: Array) -> Array:
    """Of the lumens' radii. By default it rises and falls as two half cosines."""
    phase = times / beat.period % 1
    if beat.radius_waveform:
        return beat.distension * _periodic(beat.radius_waveform, phase)
    angle = np.interp(phase, [0, _WIDEST_AT * _systole(beat), 1], [0, np.pi / 2, np.pi])
    return beat.distension * np.sin(angle) ** 2


def velocity(beat: Heartbeat, times: Array) -> Array:
    """The mean over the true lumen, in mm/s. By default it is a half sine in systole."""
    phase = times / beat.period % 1
    if beat.velocity_waveform:
        return beat.peak_velocity * _periodic(beat.velocity_waveform, phase)
    # Rounded, because the root in Visser's fit would magnify a remainder at the end of systole.
    return beat.peak_velocity * np.sin(np.pi * np.minimum(phase / _systole(beat), 1)).round(12)


def gain_along_flow(beat: Heartbeat, times: Array, radius_at_rest: float) -> Array:
    """The share by which blood conducts better along the flow, as its red cells line up."""
    shear = np.abs(velocity(beat, times)) / (radius_at_rest * (1 + strain(beat, times)))
    flow = beat.flow
    return flow.gain * flow.haematocrit * -np.expm1(-flow.rate * shear**flow.exponent)


def _systole(beat: Heartbeat) -> float:
    return beat.systole / beat.period if beat.systole else _USUAL_SYSTOLE


def _periodic(samples: Sequence[float], phase: Array) -> Array:
    """Evenly spaced from the start of a beat. The curve between them never overshoots."""
    places = np.arange(-len(samples), 2 * len(samples)) / len(samples)
    return PchipInterpolator(places, np.tile(samples, 3))(phase).round(12)
