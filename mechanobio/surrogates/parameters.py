"""The posterior of one level's parameters, for one output."""

import numpy as np
from scipy import special

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.expert import Expert


class ParameterPosterior:
    """Names are `alpha` (one for each input), `sigma`, `beta` (one for each function of the trend)
    and, above the first level, `rho`. Alpha and beta refer to the inputs scaled to [0, 1].
    """

    def __init__(self, expert: Expert) -> None:
        design, fit = expert.design, expert.fit
        self._expert = expert
        self.weights = expert.nodes.weights
        """The posterior probability of each row of `alpha`."""
        self.alpha = np.exp(-2 * expert.nodes.theta[:, expert.kernel.lengths]) / 2
        self.log_evidence = expert.nodes.log_evidence

        # Given a node and sigma, (rho, beta) is normal with this mean and root of covariance.
        r_inverse = np.linalg.inv(fit.r)
        beta_of_y, beta_of_z = r_inverse @ fit.y_trend, r_inverse @ fit.z_trend
        beta_of_z[:, 0] += design.below_mean * (design.structure.link != "none")
        beta_of_y[:, 0] += design.y_mean
        self._means = np.hstack([expert.rho, beta_of_y - expert.rho * beta_of_z])[..., 0]
        by_rho = np.hstack([np.ones_like(expert.rho), -beta_of_z]) * np.sqrt(fit.rho_spread)
        self._roots = np.concatenate([by_rho, np.pad(r_inverse, ((0, 0), (1, 0), (0, 0)))], axis=2)

    def moments(self) -> dict[str, tuple[Array, Array]]:
        """Each parameter's mean and standard deviation."""
        S, sigma2, nu = self._expert.fit.S[:, 0], self._expert.sigma2[:, 0], self._expert.design.nu
        sigma = np.sqrt(S / 2) * np.exp(special.gammaln((nu - 1) / 2) - special.gammaln(nu / 2))
        means = np.hstack([sigma, self._means, self.alpha])
        variances = np.hstack(
            [sigma2 - sigma**2, sigma2 * (self._roots**2).sum(axis=2), 0 * self.alpha]
        )
        mean = self.weights @ means
        deviation = np.sqrt(self.weights @ (variances + (means - mean) ** 2))
        deviations = self._named(deviation)
        return {name: (value, deviations[name]) for name, value in self._named(mean).items()}

    def sample(self, count: int, seed: int = 0) -> dict[str, Array]:
        """Joint draws, a row each."""
        random = np.random.default_rng(seed)
        nodes = random.choice(len(self.weights), count, p=self.weights)
        sigma = np.sqrt(
            self._expert.fit.S[nodes, 0] / random.chisquare(self._expert.design.nu, (count, 1))
        )
        noise = self._roots[nodes] @ random.normal(size=(count, self._roots.shape[2], 1))
        return self._named(
            np.hstack([sigma, self._means[nodes] + sigma * noise[..., 0], self.alpha[nodes]])
        )

    def _named(self, values: Array) -> dict[str, Array]:
        inputs = self.alpha.shape[1]
        linked = {} if self._expert.design.structure.link == "none" else {"rho": values[..., 1]}
        return {
            "alpha": values[..., -inputs:],
            "sigma": values[..., 0],
            "beta": values[..., 2:-inputs],
            **linked,
        }
