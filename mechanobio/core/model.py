"""What a model is: a validated case that can solve itself, on any level, into labelled arrays."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import BeforeValidator, Field

from mechanobio.core.bounds import OutputBounds
from mechanobio.core.goals import Goal
from mechanobio.core.job import STOPPED, Job
from mechanobio.core.keys import Key
from mechanobio.core.output import PICTURE
from mechanobio.core.plugins import plain_name
from mechanobio.core.tables import Table
from mechanobio.core.uncertain import Distribution, Study
from mechanobio.core.vtk_series import FIELDS, frame_patterns

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class LevelSummary:
    """What `check` prints of a level: `facts` by name, and the expected peak `memory` in bytes.

    A level that needs more than the job may use is refused, with the `advice` after the message.
    """

    facts: dict[str, str] = field(default_factory=dict)
    memory: float = 0.0
    """On one rank. More ranks share most of it."""
    advice: str = ""


class Model(Table):
    """The whole of a case file. A model is a subclass whose fields are the case's keys.

    It needs `outputs`, the names of its result's variables, and `level_names` and `solve`.
    """

    outputs: ClassVar[tuple[str, ...]]
    bounds: ClassVar[Mapping[str, OutputBounds]] = {}
    """Of the outputs that have any. Their surrogates keep to them."""
    is_stochastic: ClassVar[bool] = False
    """If it is, and has a key `seed`, a study gives each run another."""
    is_cheap: ClassVar[bool] = False
    """If it is, `optimise` searches the model itself, with no surrogate."""
    files: ClassVar[tuple[str, ...]] = (PICTURE, FIELDS, *frame_patterns("body", STOPPED))
    """Glob patterns for what a run may write, so that replacing it leaves nothing stale."""
    ignored_by_runs: ClassVar[tuple[str, ...]] = ()
    """Keys that change no result, and so may change while a study keeps its runs."""
    for_callbacks: ClassVar[Mapping[str, object]] = {}
    """Values that keys take when the case is given a callback."""

    model: Annotated[str, BeforeValidator(plain_name)]
    uncertain: dict[str, Distribution] = Field(default_factory=dict)
    study: Study = Study()
    optimise: Goal | None = None

    @abstractmethod
    def level_names(self) -> list[str]:
        """The fidelity levels, cheapest first."""

    @abstractmethod
    def solve(self, level: str, job: Job) -> "xr.Dataset":
        """Run on all ranks of `job.comm`, and return the same result on each.

        Raise `ComputationError` on all of them if the run cannot finish.
        """

    def summarise(self, level: str) -> LevelSummary:
        """What a level will cost, known without solving it."""
        return LevelSummary()

    def bare_unit(self, key: Key) -> str:
        """The unit of a key that takes a bare number, if the case chooses that unit elsewhere."""
        return ""

    def for_study(self, result: "xr.Dataset") -> "xr.Dataset":
        """A stored run as a study holds it: without what is too large, and in today's form."""
        return result
