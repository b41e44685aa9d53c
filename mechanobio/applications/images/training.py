"""How the networks are trained."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from mechanobio.core.errors import InputError

type Feature = Literal["radial", "texture", "embedding"]


@dataclass(frozen=True)
class Training:
    """The defaults suit two cores. `Training.paper()` needs a GPU."""

    networks: int = 4
    """In the ensemble of encoders."""
    dimensions: int = 16
    batch: int = 128
    epochs: int = 6
    patience: int = 50
    """Epochs without a lower loss, after which an encoder stops early."""
    learning_rate: float = 1e-3
    temperature: float = 0.5
    features: tuple[Feature, ...] = ("radial", "texture")
    """Each has its own estimators, and the posterior pools them. Where they disagree, as on a
    target that the model cannot quite make, it widens; one network on all would stay narrow."""
    estimators: int = 3
    """For each of the features, each trained from another start."""

    @classmethod
    def paper(cls) -> "Training":
        """The encoders of Cess and Finley."""
        return cls(
            networks=50, dimensions=2, batch=5000, epochs=1000, learning_rate=1e-4, temperature=0.1
        )

    @property
    def of_encoders(self) -> dict[str, object]:
        others = ("features", "estimators")
        return {name: value for name, value in vars(self).items() if name not in others}

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "features" and not value > 0:
                raise InputError(f"training.{name}: should be positive, not {value}")
        if min(self.batch, self.dimensions) < 2:
            raise InputError("training: batch and dimensions should be at least 2")
        if not self.features or set(self.features) - {"radial", "texture", "embedding"}:
            raise InputError(
                f"training.features: choose from radial, texture, embedding, not {self.features}"
            )


def require_extra() -> None:
    if not (find_spec("torch") and find_spec("sbi")):
        raise InputError(
            "calibration to an image needs PyTorch and sbi, which are not installed.\n"
            "In a checkout, put './run --encoder' before the command. "
            "With pip, install it from there: pip install '.[encoder]'"
        )
