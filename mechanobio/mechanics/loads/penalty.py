"""The penalty of a contact, which starts soft so that the first load increment converges."""

from dataclasses import dataclass
from typing import Protocol

from mechanobio.fem.system import Part


@dataclass(frozen=True)
class Penalty:
    """The contact pressure is `stiffness * depth**2`, and reaches `pressure` at the overlap."""

    pressure: float
    overlap: float
    first_overlap: float

    def overlap_at(self, engaged: float) -> float:
        return max(self.overlap, self.first_overlap * (1 - engaged))

    def stiffness_at(self, engaged: float) -> float:
        return self.pressure / self.overlap_at(engaged) ** 2


class PenaltyContact(Part, Protocol):
    def engage(self, fraction: float) -> None:
        """Set the penalty for this fraction of the first load increment."""
