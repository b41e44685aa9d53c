"""The electrical impedance of a body, at rest or over a heartbeat."""

from mechanobio.models.impedance.model import Impedance

MODEL = Impedance
