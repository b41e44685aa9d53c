"""Table 4 and Figures 3 and 4 of the bioprinting paper, and held-out errors.

./run python surrogates/bioprinted_bone.py [--out DIR]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mechanobio as mb
from mechanobio.models.fuzzy.picture import draw_memberships, draw_response

FOLDER = Path(__file__).parents[1] / "solvers" / "fuzzy"
LAGS = {"type 1": None, "lag 0.2": 0.2, "lag 0.3": 0.3}
PAPER = {  # its Table 4, which leaves out the experiments with no cells
    "type 1": [1.84, 2.04, 1.75, 7.6, 8.28, 15.57, 9.43, 14.9, 21.2],
    "lag 0.2": [1.32, 2.1, 1.32, 5.8, 8.21, 15.58, 8.89, 15.4, 21.81],
    "lag 0.3": [1.2, 2.73, 1.31, 4.0, 8.21, 15.87, 8.9, 15.45, 21.89],
}


def table_4(systems: dict[str, Any]) -> pd.DataFrame:
    table = pd.read_csv(
        FOLDER / "experiments.csv", skiprows=2, names=["period", "density", "measured"]
    )
    inputs = {name: table[name].to_numpy() for name in ("period", "density")}
    for name, system in systems.items():
        table[name] = system.evaluate(inputs)["mineral"].values
        table.loc[table["density"] > 0, f"{name}, paper"] = PAPER[name]
    return table.set_index(["period", "density"])


def figures(systems: dict[str, Any], out: Path) -> None:
    figure = Figure(figsize=(12, 7), dpi=120, layout="constrained")
    for column, name in zip(figure.subplots(3, 2).T, ("type 1", "lag 0.2"), strict=True):
        column[0].set_title(name)
        for axes, (variable, terms) in zip(column, systems[name].variables.items(), strict=True):
            draw_memberships(axes, variable, terms, LAGS[name])
    figure.savefig(out / "figure-3.png")

    figure = Figure(figsize=(15, 5), dpi=120, layout="constrained")
    places = [figure.add_subfigure(figure.add_gridspec(1, 3)[column]) for column in range(3)]
    for place, (name, system) in zip(places, systems.items(), strict=True):
        draw_response(place, system, "mineral")
        place.suptitle(name)
    figure.savefig(out / "figure-4.png")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("out/bioprinted-bone"))
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    cases = {name: mb.load(FOLDER / "bone.toml", {"lag": lag}) for name, lag in LAGS.items()}
    systems = {name: case.settings for name, case in cases.items()}
    figures(systems, out)
    table = table_4(systems)
    table.to_csv(out / "table-4.csv")
    print(table.to_string(float_format="{:.3f}".format, na_rep=""))

    squares = table.drop(columns="measured").sub(table["measured"], axis=0) ** 2
    print("\nRMS error on the paper's nine rows:")
    print(np.sqrt(squares.dropna().mean()).to_string(float_format="{:.3f}".format))
    print("\nRMS error with each of the twelve left out in turn:")
    for name, case in cases.items():
        for rules, afresh in {"the paper's": False, "learned": True}.items():
            errors = mb.learn(case, FOLDER / "experiments.csv", afresh).comparison["rms_error"]
            print(f"{name}, tuned, with {rules} rules: {errors[0].item():.2f}")
    for error in errors[1:]:
        print(f"{error['method'].item()}: {error.item():.2f}")
    print(f"\nfigures and table-4.csv are in {out}")


if __name__ == "__main__":
    main()
