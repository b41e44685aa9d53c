"""The protocol of any material state that depends on the history, such as growth."""

from typing import Protocol

from mechanobio.core.arrays import Array


class InternalVariables(Protocol):
    """Dimensionless values at Gauss points, with a row for each cell.

    They have a committed and a trial state. Their owner sets the trial state whenever it computes
    its forces, and only a step that has converged and is accurate enough is committed.
    """

    rate: Array
    """Per day, by the evolution law, in the committed state."""
    prescribed_rate: Array | float
    """Per day, whatever the deformation."""

    def begin_step(self, explicit: float, implicit: float) -> None:
        """A step takes `explicit` days at the committed rate, then `implicit` by backward Euler."""

    def step_error(self) -> Array:
        """An estimate of the trial state's local truncation error."""

    def accumulated(self) -> Array:
        """How far the trial state is from the initial one."""

    def expected_within(self, duration: float) -> Array:
        """Roughly how far it would move in this time, were the committed deformation held."""

    def commit(self) -> None: ...

    def committed(self) -> Array:
        """All that `restore` needs."""

    def restore(self, committed: Array) -> None:
        """The body then evaluates its forces, and commits."""
