import numpy as np
import pint
import pytest

import mechanobio as mb
from tests.support import PAPER, fills, saved, small_case

TEXT = PAPER.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("skin.thicknes", "3 mm", "skin.thicknes: unknown key; did you mean 'thickness'?"),
        ("skin.thickness", "3 kg", "skin.thickness: 'kg' does not convert to mm"),
        ("skin.thickness", None, "skin.thickness: missing"),
        ("skin.thickness.x", 1, "skin.thickness.x: '3 mm' is a single value"),
        ("skin.size", "100 mm", "skin.size: should be a list"),
        ("skin.size", ["100 mm"], "skin.size[1]: missing"),
        ("skin.material", 3, "skin.material: should be a table"),
        ("skin.material.lame_lambda", "1 MPa", "skin.material.lame_lambda: give it or poisson"),
        ("skin.material.poisson_ratio", 0.5, "poisson_ratio: should be less than 0.5"),
        ("skin.growth.rate", "-1 / day", "skin.growth.rate: should be greater than or equal to 0"),
        ("skin.growth.law", "hil", "skin.growth.law: 'hil' is unknown; did you mean 'hill'?"),
        ("skin.growth.law", "linear", "skin.growth.exponent: unknown key"),
        ("skin.fixed_underside_margin", "50 mm", "skin.fixed_underside_margin: leaves none"),
        ("skin.fixed_underside_margin", "15 mm", "expander.size: is 80 mm along y, wider than"),
        ("expander.size", ["120 mm", "80 mm"], "expander.size: is 120 mm along x, wider than"),
        (
            "expander.centre",
            ["10 mm", "50 mm"],
            "expander.centre: puts the expander from x = -12.5",
        ),
        ("expander.wall", None, "expander.wall: missing"),
        ("expander.fills", [], "expander.fills: needs 1 or more"),
        ("expander.fills", fills((0, 5)), "expander.fills[0].to: should be more than the 9 mL"),
        ("expander.fills", fills((2, 30), (1, 40)), "expander.fills[1].at: should be later"),
        ("expander.fills[3].to", "9 mL", "no entry '3' in a list of 1"),
        ("levels", {}, "levels: needs 1 or more"),
        ("levels.fine.cells", [20, 20, 0], "levels.fine.cells[2]: should be greater than 0"),
        ("levels.fine.cells", [20.5, 20, 2], "levels.fine.cells[0]: should be a valid integer"),
        ("levels.fine.cells", [10**6, 10**6, 2], "levels.fine.cells: the limit is"),
        ("output.times", ["2 day", "48 hour"], "output.times[1]: should be later"),
        ("output.probes.spacing", "10 mm", "output.probes: probe 9, at (104.01, 14.01) mm, is out"),
        ("output.probes.depth", "4 mm", "output.probes.depth: is below the skin"),
        ("output.probes.count", [10**5, 10**5], "output.probes.count: the limit is"),
        ("output.probes.first", None, "output.probes.first: missing"),
        ("solver.time_step", "1e-9 day", "solver.time_step: gives more than the limit"),
        ("study.outputs", ["grow"], "study.outputs[0]: 'grow' is not an output"),
        ("study.runs.medim", 3, "study.runs.medim: no such level; did you mean 'medium'?"),
        ("uncertain", {"skin.mu": {"uniform": [1, 2]}}, 'uncertain."skin.mu": unknown key'),
        ("uncertain", {"skin.thickness": {"uniform": [1, 2]}}, '"skin.thickness": 1 needs a unit'),
        ("model", "tissue-expansio", "model: there is no model 'tissue-expansio'; did you mean"),
    ],
)
def test_a_fault_names_the_file_the_key_and_the_cause(key, value, message):
    with pytest.raises(mb.InputError) as caught:
        mb.load(PAPER, {key: value})
    assert str(caught.value).startswith(str(PAPER))
    assert message in str(caught.value)


def test_every_fault_is_reported_at_once(tmp_path):
    text = TEXT.replace('shear_modulus = "0.55', 'sheer_modulus = "0.55').replace(
        '50 mL"', '50 mm"'
    )
    (tmp_path / "case.toml").write_text(text.replace("exponent = 1.0", "exponent = -1"))
    with pytest.raises(mb.InputError) as caught:
        mb.load(tmp_path / "case.toml")
    keys = [line.split(": ")[1] for line in str(caught.value).splitlines()]
    assert keys == ["skin.material.sheer_modulus", "skin.growth.exponent", "expander.fills[0].to"]


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("neo-hookean", "Neo Hookean").replace("balloon", "BALLOON").encode(),
        TEXT.replace("tissue-expansion", "Tissue_Expansion").replace('"3 mm"', '"0.3cm"').encode(),
    ],
    ids=["byte-order mark", "Windows lines", "capitals", "other spellings"],
)
def test_files_as_people_save_them_give_the_same_case(content, tmp_path):
    path = tmp_path / "mon cas é.toml"
    path.write_bytes(content)
    assert mb.load(path).settings == mb.load(PAPER).settings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.encode("utf-16"), "not UTF-8"),
        (TEXT.replace("0.04", "0,04").encode(), "not valid TOML.*line 16"),
        (b"", "model: missing"),
        (b"#" * 2**21, "at most 1 MiB"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (None, "No such file"),
    ],
    ids=["UTF-16", "decimal comma", "empty", "huge", "nested", "absent"],
)
def test_an_unreadable_file_says_why(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "case.toml").write_bytes(content)
    with pytest.raises(mb.InputError, match=f"case.toml: .*{cause}"):
        mb.load(tmp_path / "case.toml")


def test_with_values_takes_python_values_and_leaves_the_original(tmp_path):
    case = small_case()
    changed = case.with_values(
        {
            "skin.growth.exponent": np.float32(1.5),
            "skin.thickness": pint.Quantity(0.2, "cm"),
            "expander.fills[0].to": "30 mL",
            "output.times": pint.Quantity(np.array([24.0, 48.0]), "hour"),
            "levels.coarse.cells": np.array([8, 8, 1]),
        }
    )
    assert (changed.settings.skin.thickness, case.settings.skin.thickness) == (2, 3)
    assert changed.settings.expander.fills[0].to == 30_000
    assert mb.load(saved(changed, tmp_path)).settings == changed.settings


def test_with_values_cannot_change_the_model():
    with pytest.raises(mb.InputError, match="model: cannot be changed"):
        small_case(model="degradation")


def test_levels_are_ordered_by_cost_whatever_the_file_says():
    case = small_case(levels={"fine": {"cells": [8, 8, 1]}, "coarse": {"cells": [4, 4, 1]}})
    assert case.levels == ["coarse", "fine"]
    assert case.run().attrs["level"] == "fine"
    with pytest.raises(
        mb.InputError, match=r"levels\.course: no such level; did you mean 'coarse'"
    ):
        case.run("course")


def test_a_level_beyond_the_memory_is_refused_before_it_is_meshed():
    with pytest.raises(mb.InputError, match=r"levels\.coarse: needs about \d+ GB"):
        small_case(levels__coarse__cells=[700, 700, 40]).run()


@pytest.mark.shared
@pytest.mark.parametrize("name", ["abaqus", "paper", "pocket"])
def test_the_examples_are_the_reference_cases(name, shared):
    reference = mb.load(shared / "cases" / f"expansion-{name}.toml")
    assert mb.load(PAPER.with_stem(name)).settings == reference.settings
