"""A log density as a GPy model."""

from collections.abc import Callable

import GPy

from mechanobio.surrogates.arrays import Array


class GPyModel(GPy.core.Model):  # type: ignore[misc]
    """For GPy's optimisers and gradient check."""

    def __init__(
        self, with_gradient: Callable[[Array], tuple[float, Array]], scores: Array
    ) -> None:
        super().__init__("hyperparameters")
        self._with_gradient = with_gradient
        self.scores = GPy.core.Param("scores", scores)
        self.link_parameter(self.scores)

    def parameters_changed(self) -> None:
        self._log_density, self.scores.gradient = self._with_gradient(self.scores.values)

    def log_likelihood(self) -> float:
        return self._log_density
