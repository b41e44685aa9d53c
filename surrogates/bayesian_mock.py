"""Our version of Figures 1 and 2 and Table 1 of Ranftl et al., on synthetic data.

    ./run python surrogates/bayesian_mock.py [--out DIR] [--seed N] [--draws N]

The data are drawn from the model itself. The paper built its second level from the first level's
trend, not its realisation, which is why its sigma_2 and alpha_2 miss their true values.
"""

import argparse
import csv
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from mechanobio import surrogates
from mechanobio.core.arrays import Array


@dataclass(frozen=True)
class Truth:
    runs: int
    alpha: float
    sigma: float
    beta: tuple[float, ...]
    rho: float = 0.0


LEVELS = (
    Truth(51, 10.1, 0.1, (0.32, -0.4, 0.1, 0.35, -0.51, 0.33, -0.034, -0.142, 0.175, -0.1034)),
    Truth(11, 20.1, 0.01, (1 / 3, 0.15, 1 / 60, 0.0), rho=3.0),
)
X = np.linspace(0, 1, 201)
NUGGET = 1e-8


class Level(NamedTuple):
    """Values at all of X. What a run gives has the nugget's noise."""

    true: Array
    as_run: Array


def draw_levels(seed: int) -> list[Level]:
    random = np.random.default_rng(seed)
    levels = [Level(np.zeros_like(X), np.zeros_like(X))]
    for truth in LEVELS:
        values, vectors = np.linalg.eigh(np.exp(-truth.alpha * (X[:, None] - X) ** 2))
        process = vectors * np.sqrt(np.abs(values)) @ vectors.T @ random.normal(size=X.size)
        own = np.polynomial.legendre.legval(2 * X - 1, truth.beta) + truth.sigma * process
        noise = truth.sigma * np.sqrt(NUGGET) * random.normal(size=X.size)
        below = levels[-1]
        levels.append(Level(truth.rho * below.true + own, truth.rho * below.as_run + own + noise))
    return levels[1:]


def runs_of(values: Array, truth: Truth) -> Array:
    return values[:: (X.size - 1) // (truth.runs - 1)]


def fit(levels: list[Level]) -> surrogates.Surrogate:
    """The paper's quadrature: 100 even nodes a level, under a prior of 1 / alpha."""
    alphas = [np.linspace(0.05, 2, 100) * truth.alpha for truth in LEVELS]
    method = surrogates.Bayesian(
        degree=[len(truth.beta) - 1 for truth in LEVELS],
        nodes=[alpha[:, None].tolist() for alpha in alphas],
        prior_weights=[(1 / alpha).tolist() for alpha in alphas],
        nugget=NUGGET,
    )
    outputs = [runs_of(level.as_run, truth) for level, truth in zip(levels, LEVELS, strict=True)]
    return surrogates.fit([runs_of(X, truth) for truth in LEVELS], outputs, method=method)


def estimates(model: surrogates.Surrogate) -> dict[str, tuple[float, ...]]:
    """For each parameter: the truth, the posterior mean and deviation, and the 95% interval."""
    table = {}
    for index, truth in enumerate(LEVELS):
        posterior = model.parameters(index)
        draws = posterior.sample(20_000)
        for name, moments in posterior.moments().items():
            interval = np.quantile(draws[name], [0.025, 0.975], axis=0)
            rows = np.column_stack(
                [np.ravel(column) for column in (getattr(truth, name), *moments, *interval)]
            )
            for number, row in enumerate(rows, start=1):
                table[f"{name}_{index + 1}" + f"({number})" * (name == "beta")] = tuple(row)
    return table


def coverage(draws: int) -> dict[str, float]:
    """For each parameter, how often its 95% interval holds the truth."""
    tables = [estimates(fit(draw_levels(seed))) for seed in range(draws)]
    return {
        name: float(
            np.mean(
                [low <= true <= high for true, _, _, low, high in (table[name] for table in tables)]
            )
        )
        for name in tables[0]
    }


def draw_posteriors(model: surrogates.Surrogate, path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for index, (axes, truth) in enumerate(zip(figure.subplots(1, 2), LEVELS, strict=True)):
        posterior = model.parameters(index)
        axes.plot(posterior.alpha[:, 0], posterior.weights / np.diff(posterior.alpha[:, 0]).min())
        axes.axvline(truth.alpha, color="black", linestyle="--", label="true value")
        axes.set(
            xlabel=rf"$\alpha_{index + 1}$",
            ylabel="posterior density",
            xlim=(0, 2 * truth.alpha),
            ylim=(0, None),
        )
        axes.legend(frameon=False)
    figure.suptitle("Posteriors of the kernel parameters (synthetic data)")
    figure.savefig(path, dpi=150)


def draw_predictions(model: surrogates.Surrogate, levels: list[Level], path: Path) -> None:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    for index, (above, below) in enumerate(figure.subplots(2, 2, sharex=True).T):
        (mean, variance), values, truth = (
            model.predict(X, level=index),
            levels[index].true,
            LEVELS[index],
        )
        above.plot(X, mean, label="prediction")
        above.plot(X, values, "k--", linewidth=1, label="truth")
        above.plot(runs_of(X, truth), runs_of(values, truth), "o", markersize=3, label="runs")
        above.set(title=f"level {index + 1}", ylabel=f"$z_{index + 1}$")
        above.legend(frameon=False)
        below.fill_between(
            X, *np.outer([-1.96, 1.96], np.sqrt(variance)), alpha=0.3, label="95% interval"
        )
        below.plot(X, values - mean, "k", linewidth=1, label="truth less prediction")
        below.set(xlabel="x", ylabel="error")
        below.legend(frameon=False)
    figure.suptitle("Predictions and their uncertainty (synthetic data)")
    figure.savefig(path, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("out/bayesian-mock"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=50, help="of the data, to measure coverage")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)

    levels = draw_levels(arguments.seed)
    model = fit(levels)
    draw_posteriors(model, arguments.out / "figure-1.png")
    draw_predictions(model, levels, arguments.out / "figure-2.png")
    held = coverage(max(arguments.draws, 1))
    with (arguments.out / "table-1.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["parameter", "truth", "mean", "sd", "2.5%", "97.5%", "coverage"])
        for name, row in estimates(model).items():
            writer.writerow([name, *(f"{value:.5g}" for value in (*row, held[name]))])
            print(f"{name:<12}{row[1]:9.4f} ± {row[2]:<8.4f} true {row[0]:.4g}")
    print(
        f"log evidence {model.log_evidence:.1f}; 95% intervals held the truth "
        f"{np.mean(list(held.values())):.1%} of the time, and at least {min(held.values()):.0%}"
    )
    print(f"figures and table are in {arguments.out}")


if __name__ == "__main__":
    main()
