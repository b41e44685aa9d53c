"""Finds the equilibrium of a constrained system, with as few factorisations as it can.

A Cholesky factorisation of a symmetric tangent is kept from step to step, and Anderson
acceleration makes up for its error. It is renewed when the iterations that it wastes would have
paid for a new one. If that does not converge, Newton's method takes the consistent tangent.
In a large system, a multigrid hierarchy stands in for each factorisation.

No choice rests on a timing. With factorisations none rests on the number of ranks or on symmetry
either, so such runs take the same path unless rounding tips a choice.
"""

from dataclasses import dataclass
from math import inf, log

import numpy as np

from mechanobio.core.arrays import Vector
from mechanobio.core.parallel import total
from mechanobio.core.stepping import StepFailed
from mechanobio.fem.anderson import Anderson, NewtonCorrection
from mechanobio.fem.linearisation import Linearisation
from mechanobio.fem.settings import LinearSolver
from mechanobio.fem.stiffness import Tangent
from mechanobio.fem.system import State, System

# Each is less exact than the one before, and more likely to be positive definite.
_REGULARISED_TANGENTS = (
    Tangent(exact=False),
    *(Tangent(exact=False, loads=False, damping=damping) for damping in (0.01, 0.1, 1.0, 10.0)),
)
_LIGHTLY_DAMPED = 1

# An iteration's gain is the logarithm of the factor by which it shrinks the error.
_GOOD_GAIN = 1.6
_LEAST_GAIN_WHEN_FRESH = 0.3
_LEAST_GAIN = -0.7
_NEARLY_THERE = 6.0  # gain still needed
_FACTORISATION_COST = 10  # iterations
_PATIENCE = 15  # iterations still needed

_HISTORY = 10
_MOST_ITERATIONS = 150
_MOST_FACTORISATIONS = 15
_MOST_NEWTON_ITERATIONS = 8
_MOST_SHORTENINGS = 8
_CONSTRAINT_TOLERANCE = 1e-9
_INVALID = "an element turned inside out, or a law gave no valid value"


class Diverged(StepFailed):
    """No equilibrium was found. `point` is the reference position of the worst node."""


@dataclass
class Effort:
    iterations: int = 0
    factorisations: int = 0


@dataclass(frozen=True)
class Convergence:
    targets: Vector
    """What the constrained quantities should be."""
    tolerance: float
    """The largest displacement that may be left uncorrected."""
    strict: bool = True
    """Whether the targets have to be met more closely than that implies."""

    def met(self, state: State, correction: NewtonCorrection) -> bool:
        gaps = np.abs(state.values - self.targets)
        held = not self.strict or (gaps <= _CONSTRAINT_TOLERANCE * np.abs(self.targets)).all()
        return bool(correction.size < self.tolerance and held)


class Equilibrium:
    def __init__(self, system: System, solver: LinearSolver) -> None:
        self.effort = Effort()
        self._system = system
        self._kept = Linearisation(system, solver, symmetric=True)
        self._consistent = Linearisation(system, solver, symmetric=False)
        self._anderson = Anderson(system.comm, system.at_rest().size, _HISTORY)
        self.start_slack()

    def start_slack(self) -> None:
        """A sheet with no tension has a nearly singular tangent, so the next one is damped."""
        self._regularisation = len(_REGULARISED_TANGENTS) - 1
        self._excess_iterations = inf

    def solve(self, guess: Vector, convergence: Convergence) -> State:
        """The system is left evaluated at the state that is returned. Raises `Diverged`."""
        state = self._evaluate(guess)
        if not state.valid:
            raise self._diverged(_INVALID, state)
        state, converged = self._reuse_factors(state, convergence)
        return state if converged else self.newton(state, convergence)

    def _reuse_factors(self, state: State, convergence: Convergence) -> tuple[State, bool]:
        self._anderson.restart()
        usable = self._excess_iterations < _FACTORISATION_COST
        correction = self._kept.correction(state, convergence.targets) if usable else None
        limit = self.effort.factorisations + _MOST_FACTORISATIONS
        gains: list[float] = []
        for _ in range(_MOST_ITERATIONS):
            fresh = correction is None
            if correction is None:
                if self.effort.factorisations >= limit or not self._factorise(state):
                    break
                correction, gains = self._kept.correction(state, convergence.targets), []
            if convergence.met(state, correction) and not self._overdamped:
                return state, True

            proposal = self._anderson.advance(state.x, correction)
            if fresh:
                moved, length = self._line_search(state, correction)
                if length < 1:
                    state, correction = moved, None
                    continue
            else:
                moved = self._evaluate(
                    self._kept.onto_targets(state, proposal, convergence.targets)
                )
            following = self._kept.correction(moved, convergence.targets) if moved.valid else None
            gains.append(_gain(correction, following))
            if following is None or (not fresh and gains[-1] < _LEAST_GAIN):
                state, correction = self._evaluate(state.x), None
                continue

            self._excess_iterations = max(self._excess_iterations + 1 - gains[-1] / _GOOD_GAIN, 0)
            needed = log(max(following.size / convergence.tolerance, 1))
            state, correction = (
                moved,
                following if self._worth_keeping(gains, needed, fresh) else None,
            )
        return state, False

    def _worth_keeping(self, gains: list[float], needed: float, fresh: bool) -> bool:
        if self._overdamped and needed < _NEARLY_THERE:
            return False
        if fresh:
            return gains[0] > _LEAST_GAIN_WHEN_FRESH or needed < _GOOD_GAIN
        return len(gains) < 3 or needed <= max(_PATIENCE * sum(gains[-3:]) / 3, 0)

    def _factorise(self, state: State) -> bool:
        """Try less regularisation than last time, then more until it is positive definite."""
        self._anderson.forget()
        least = max(self._regularisation - 1, 0)
        for index in range(least, len(_REGULARISED_TANGENTS)):
            self.effort.factorisations += 1
            if self._kept.update(state, _REGULARISED_TANGENTS[index]):
                self._regularisation, self._excess_iterations = index, 0.0
                # Damping shrinks the corrections, so an overdamped tangent cannot test convergence.
                self._overdamped = index == least > _LIGHTLY_DAMPED
                return True
        return False

    def _line_search(self, state: State, correction: NewtonCorrection) -> tuple[State, float]:
        """Backtrack until the energy's slope is below the magnitude of its initial slope."""
        count = self._system.size
        direction = correction.step[:count]
        length = 1.0
        for _ in range(_MOST_SHORTENINGS):
            x = state.x + correction.step
            x[:count] -= (1 - length) * direction
            moved = self._evaluate(x)
            slope = float(total(self._system.comm, direction @ moved.residual))
            if moved.valid and slope <= correction.energy:
                return moved, length
            # A stretched sheet's force grows as the cube of its deflection.
            length *= max(0.25, (1 + slope / correction.energy) ** (-1 / 3)) if moved.valid else 0.5
        raise self._diverged(_INVALID, moved)

    def newton(self, state: State, convergence: Convergence) -> State:
        """From the state last evaluated, with the consistent tangent at each iteration."""
        self._excess_iterations = last_size = inf
        for _ in range(_MOST_NEWTON_ITERATIONS):
            self.effort.factorisations += 1
            if not self._consistent.update(state, Tangent(exact=True)):
                raise self._diverged("the stiffness is singular", state)
            correction = self._consistent.correction(state, convergence.targets)
            if convergence.met(state, correction):
                return state
            if not correction.size < 2 * last_size:
                break
            state, last_size = self._evaluate(state.x + correction.step), correction.size
            if not state.valid:
                raise self._diverged(_INVALID, state)
        raise self._diverged("Newton's method did not converge", state)

    def _evaluate(self, x: Vector) -> State:
        self.effort.iterations += 1
        return self._system.evaluate(x)

    def _diverged(self, cause: str, state: State) -> Diverged:
        self._excess_iterations = inf
        return Diverged(cause, self._system.worst_point(state))


def _gain(before: NewtonCorrection, after: NewtonCorrection | None) -> float:
    if after is None or not before.energy > 0:
        return -inf
    return log(before.energy / after.energy) / 2 if after.energy > 0 else inf
