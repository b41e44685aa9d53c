"""The `[body.thorax]` table: an elliptic cylinder with upright organs. The design is our own.

x points to the patient's right, y to the front, and z up from the bottom.
"""

from collections.abc import Iterator
from math import cos, hypot, pi, sin
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mechanobio.core.keys import Key
from mechanobio.core.tables import Fault, NotNegative, Table
from mechanobio.core.units import Extent, Length, Unit

PLATES = ("top", "bottom")
THORAX_TISSUES = {
    "mediastinum": "muscle",
    "spine": "cortical-bone",
    "aorta": "blood",
    "false_lumen": "blood",
}
"""Of the regions that are not named for their tissue."""

_USUAL_SIZE = (320.0, 220.0, 300.0)
_FLAP = 2.0  # mm of wall between the two lumens
_SMALLEST_LUMEN = 0.2
_ROOM = 0.9  # of the mediastinum's size: the rest is for the lumens to swell into


class Ellipse(NamedTuple):
    x: float
    y: float
    half_width: float
    half_depth: float

    def at(self, angles: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.column_stack([np.cos(angles), np.sin(angles)]) * self[2:] + self[:2]

    def holds(self, other: "Ellipse", room: float) -> bool:
        rim = (other.at(np.linspace(0, 2 * pi, 90)) - self[:2]) / self[2:]
        return bool(np.hypot(*rim.T).max() <= room)


class Organ(NamedTuple):
    region: str
    section: Ellipse
    span: tuple[float, float]


_USUAL_ORGANS = [
    Organ("lung", Ellipse(-103, -3, 37, 60), (60, 260)),
    Organ("lung", Ellipse(103, -3, 37, 60), (60, 260)),
    Organ("heart", Ellipse(-8, 56, 48, 38), (60, 160)),
    Organ("spine", Ellipse(0, -84, 16, 16), (0, 300)),
    Organ("mediastinum", Ellipse(0, -25, 55, 34), (0, 300)),
]
_USUAL_AORTA, _USUAL_FALSE_SPAN = (-25, -25), (60, 240)


class Pad(Table):
    """An electrode on the skin. With no angle, it is a band all round."""

    span: tuple[Annotated[Length, NotNegative], Extent]
    angle: Annotated[float, Unit("degree")] | None = None
    width: Annotated[Length, Field(ge=1)] = 20.0


class Thorax(Table):
    size: tuple[Extent, Extent, Extent] = _USUAL_SIZE
    aorta_radius: Annotated[Length, Field(ge=_SMALLEST_LUMEN)] = 12.0
    false_lumen_radius: Annotated[Length, NotNegative] = 0.0
    false_lumen_span: tuple[Annotated[Length, NotNegative], Extent] | None = None
    pads: Annotated[dict[str, Pad], Field(max_length=256)] = Field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(repr(self))  # its pads are a dict

    @property
    def outline(self) -> Ellipse:
        return Ellipse(0, 0, self.size[0] / 2, self.size[1] / 2)

    @property
    def organs(self) -> list[Organ]:
        """Muscle lies around, above and below them. The mediastinum is the last."""
        x, y, z = np.divide(self.size, _USUAL_SIZE)
        return [
            Organ(region, Ellipse(*np.multiply(section, [x, y, x, y])), (z * low, z * high))
            for region, section, (low, high) in _USUAL_ORGANS
        ]

    @property
    def lumens(self) -> list[Organ]:
        """The aorta and the false lumen, which may have no radius. They lie in the mediastinum."""
        scale = np.divide(self.size, _USUAL_SIZE)
        (x, y), true, false = _USUAL_AORTA * scale[:2], self.aorta_radius, self.false_lumen_radius
        span = self.false_lumen_span or tuple(np.multiply(_USUAL_FALSE_SPAN, scale[2]))
        return [
            Organ("aorta", Ellipse(x, y, true, true), (0, self.size[2])),
            Organ("false_lumen", Ellipse(x + true + _FLAP + false, y, false, false), span),
        ]

    def arc_of(self, pad: Pad) -> tuple[float, float]:
        """Its middle and half its extent, in the angle that traces the outline."""
        if pad.angle is None:
            return 0, pi
        _, _, a, b = self.outline
        direction = np.radians(90 + pad.angle)  # from the front, towards the patient's left
        middle = float(np.arctan2(a * sin(direction), b * cos(direction)))
        return middle, min(pad.width / 2 / hypot(a * sin(middle), b * cos(middle)), pi)

    def faults(self) -> Iterator[Fault]:
        width, depth, height = self.size
        if not (0.4 <= depth / width <= 1.25 and 0.1 <= height / width <= 5):
            yield ("size",), f"{width:g} x {depth:g} x {height:g} mm is not the shape of a thorax"
            return
        if 0 < self.false_lumen_radius < _SMALLEST_LUMEN:
            yield ("false_lumen_radius",), f"should be 0, or at least {_SMALLEST_LUMEN} mm"
        for key, lumen in zip(("aorta_radius", "false_lumen_radius"), self.lumens, strict=True):
            if not self.organs[-1].section.holds(lumen.section, _ROOM):
                yield (key,), f"the {lumen.region} does not fit between the heart and the spine"
                break
        spans: dict[Key, tuple[float, float]] = {
            ("pads", name, "span"): pad.span for name, pad in self.pads.items()
        }
        for place, (low, high) in {**spans, ("false_lumen_span",): self.lumens[1].span}.items():
            if not low + 1 <= high <= height:
                yield place, f"should rise by 1 mm or more, within the height of {height:g} mm"
        for name in self.pads.keys() & PLATES:
            yield ("pads", name), "is the name of an end of the thorax; choose another"
