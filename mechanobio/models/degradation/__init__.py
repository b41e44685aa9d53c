"""A magnesium implant that degrades by nonlocal transport."""

from mechanobio.models.degradation.model import Degradation

MODEL = Degradation
