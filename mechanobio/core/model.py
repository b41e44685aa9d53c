"""What a model is: a validated case that can solve itself, on any level, into labelled arrays."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple

from mpi4py import MPI
from pydantic import Field, StrictInt

from mechanobio.core.bounds import OutputBounds
from mechanobio.core.errors import ComputationError, suggest
from mechanobio.core.goals import Goal
from mechanobio.core.keys import Key
from mechanobio.core.tables import AnySpelling, Fault, NotNegative, Table
from mechanobio.core.threads import one_thread
from mechanobio.core.uncertain import Distribution, Study

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr


@dataclass(frozen=True)
class Job:
    """Where one run happens. Fields and pictures go into `folder`, if there is one."""

    comm: MPI.Intracomm
    folder: Path | None
    report: Callable[[float, str], None]
    """Told the fraction that is done, and what is happening."""
    checkpoints: Path | None = None
    """A folder that may not be there yet. It outlives a kill, for the same job to resume from."""

    def report_preparing(self) -> None:
        """For a model to call before it imports its solver."""
        self.report(0.0, "preparing (a first run compiles its kernels)")

    def report_drawing(self) -> None:
        self.report(1.0, "drawing the picture")


class Outcome(NamedTuple):
    result: "xr.Dataset"
    failure: str | None = None
    """Why the result stops short, if it does."""


def simulation[**P](run: Callable[P, Outcome]) -> Callable[P, "xr.Dataset"]:
    """Keeps a model's run to one thread a rank, and raises its failure with the partial result.

    That is raised only once `run` has returned, so that the traceback keeps no mesh alive.
    """

    @wraps(run)
    def simulate(*arguments: P.args, **options: P.kwargs) -> "xr.Dataset":
        with one_thread():
            result, failure = run(*arguments, **options)
        if failure:
            raise ComputationError(failure, result)
        return result

    return simulate


@dataclass(frozen=True)
class LevelSummary:
    """What a level will cost, known without solving it."""

    facts: dict[str, str]
    memory: float
    """The expected peak in bytes, on one rank. More ranks share most of it."""
    advice: str = ""
    """What to look at if that is too much."""


class Model(Table):
    """The whole of a case file. Each model is a subclass that adds its own tables."""

    outputs: ClassVar[tuple[str, ...]]
    """The variables of the result."""
    bounds: ClassVar[Mapping[str, OutputBounds]] = {}
    """Of those that have any. Their surrogates keep to them."""
    is_stochastic: ClassVar[bool] = False
    files: ClassVar[tuple[str, ...]]
    """Glob patterns for what it writes into a job's folder."""

    model: Annotated[str, AnySpelling]
    uncertain: dict[str, Distribution] = Field(default_factory=dict)
    study: Study = Study()
    optimise: Goal | None = None

    @abstractmethod
    def level_names(self) -> list[str]:
        """The fidelity levels, cheapest first."""

    @abstractmethod
    def summarise(self, level: str) -> LevelSummary: ...

    @abstractmethod
    def solve(self, level: str, job: Job) -> "xr.Dataset":
        """Run on all ranks of the job, and return the same result on each.

        Raises `ComputationError`, with what was solved, if the run cannot finish.
        """

    def bare_unit(self, key: Key) -> str:
        """That of a key which takes a bare number in a unit of the case's own choice."""
        return ""

    def migrated(self, result: "xr.Dataset") -> "xr.Dataset":
        """A study's stored run as this release gives it, whichever release made it."""
        return result

    def faults(self) -> Iterator[Fault]:
        for index, name in enumerate(self.study.outputs):
            if name not in self.outputs:
                cause = f"{name!r} is not an output; {suggest(name, self.outputs)}"
                yield ("study", "outputs", index), cause
        yield from self.study.unknown_levels(self.level_names())
        yield from self.study.beyond_a_surrogate(len(self.uncertain), self.is_stochastic)
        if goal := self.optimise:
            known = [*self.outputs, *goal.vary]
            for key, quantity in goal.quantities().items():
                if quantity.of not in known:
                    cause = f"{quantity.of!r} is neither an output nor varied"
                    yield ("optimise", *key), f"{cause}; {suggest(quantity.of, known)}"


class ImagedModel(Model):
    """A stochastic model that is calibrated to an image, and not through a surrogate.

    Its result has `image(channel, row, column)`. A study gives each of its runs another seed.
    """

    is_stochastic = True

    seed: Annotated[StrictInt, NotNegative] = 0

    @abstractmethod
    def observe(self, path: Path) -> "xr.DataArray":
        """A user's file as such an image, by the case's `[target]`. Raises `InputError`.

        The attribute `notes` has a line for each thing that the user should know of the reading.
        """


class Column(NamedTuple):
    unit: str
    range: tuple[float, float]


class LearnedModel(Model):
    """A model with no physics, which answers at once and can be learned from experiments."""

    @property
    @abstractmethod
    def has_rules(self) -> bool: ...

    @abstractmethod
    def columns(self) -> tuple[dict[str, Column], dict[str, Column]]:
        """Its inputs, and its outputs, by name."""

    @abstractmethod
    def respond(self, inputs: "np.ndarray") -> "np.ndarray":
        """A row of outputs for each row of inputs, with NaN where it has no answer."""

    @abstractmethod
    def learn(self, inputs: "np.ndarray", outputs: "np.ndarray", afresh: bool) -> dict[str, object]:
        """The values of its keys that fit these rows. `afresh` disregards the case's own rules."""
