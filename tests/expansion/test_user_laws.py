import pytest
import ufl
import xarray as xr

import mechanobio as mb
from tests.support import saved, small_case

LAWS = """
import ufl
import mechanobio as mb

class Capped(mb.GrowthLaw):
    rate: mb.Rate
    limit: mb.Number

    def growth_rate(self, elastic_stretch, growth):
        room = ufl.max_value(self.limit - growth, 0) / (self.limit - 1)
        return self.rate * room * (elastic_stretch - self.threshold)

class Shrinking(mb.GrowthLaw):
    def growth_rate(self, elastic_stretch, growth):
        return 1.25 - elastic_stretch

class Mistyped(mb.GrowthLaw):
    def growth_rate(self, elastic_stretch, growth):
        return self.rte

class Unfinished(mb.GrowthLaw):
    pass

class Negative(mb.GrowthLaw):
    def growth_rate(self, elastic_stretch, growth):
        return -elastic_stretch

class Branching(mb.GrowthLaw):
    boost: mb.Number = 0.0

    def growth_rate(self, elastic_stretch, growth):
        return 0 if self.boost == 0 else elastic_stretch

class WithMath(mb.GrowthLaw):
    def growth_rate(self, elastic_stretch, growth):
        import math
        return math.exp(elastic_stretch)
"""


class Fibred(mb.StrainEnergy):
    name = "Test_fibred"

    modulus: mb.Stress
    fibres: mb.Stress
    angle: mb.Number

    def strain_energy(self, Fe):
        fibre = Fe * ufl.as_vector([ufl.cos(self.angle), ufl.sin(self.angle), 0])
        J, strain = ufl.det(Fe), ufl.max_value(ufl.dot(fibre, fibre) - 1, 0)
        matrix = ufl.tr(Fe.T * Fe) / 2 - 1.5 - ufl.ln(J) + 2 * ufl.ln(J) ** 2
        return self.modulus * matrix + self.fibres * strain**2


def fibred(fibres, angle):
    material = {"law": "Test_fibred", "modulus": "550 kPa", "fibres": fibres, "angle": angle}
    return small_case("pocket", skin__material=material)


def with_growth_law(folder, name, **parameters):
    (folder / "my laws.py").write_text(LAWS)
    law = {"law": f"my laws.py:{name}", "threshold": 1.1, **parameters}
    return mb.load(saved(small_case("pocket"), folder), {"skin.growth": law})


def test_an_energy_from_python_matches_the_built_in_one():
    xr.testing.assert_allclose(fibred("0 MPa", 0).run(), small_case("pocket").run(), atol=1e-6)


def test_a_built_in_law_cannot_be_replaced_by_accident():
    with pytest.raises(TypeError, match="built-in"):

        class Mine(mb.GrowthLaw):
            name = "Hill"


def test_oblique_fibres_break_the_symmetry():
    assert fibred("0.2 MPa", 0).run().attrs["symmetry"] == "x = 50 mm and y = 50 mm"
    oblique = fibred("0.2 MPa", 0.5).run()
    growth = oblique["growth"][-1].values.reshape(10, 10)
    assert oblique.attrs["symmetry"] == "none"
    assert abs(growth - growth[:, ::-1]).max() > 0.02


def test_a_growth_law_from_a_file_beside_the_case(tmp_path):
    case = with_growth_law(tmp_path, "Capped", rate="1 / hour", limit=1.05)
    assert float(case.run()["growth"][-1, 44]) == pytest.approx(1.05, abs=1e-3)


def test_a_negative_rate_stops_the_run(tmp_path):
    with pytest.raises(mb.ComputationError, match="a law gave no valid value"):
        with_growth_law(tmp_path, "Shrinking").run()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Mistyped", r"growth\.law: Mistyped cannot be used: .*rte.*my laws.py, line 19"),
        ("Unfinished", "Unfinished does not define growth_rate"),
        ("Negative", "gives a negative value"),
        ("Branching", "branches on the value of a field"),
        ("WithMath", r"use ufl\.exp"),
        ("Absent", "defines no subclass of GrowthLaw called 'Absent'"),
        ("Capped", r"skin\.growth\.rate: missing"),
    ],
)
def test_a_faulty_law_is_bad_input(name, message, tmp_path):
    with pytest.raises(mb.InputError, match=message):
        with_growth_law(tmp_path, name)


def test_a_killed_run_does_not_resume_under_a_changed_law(tmp_path, monkeypatch):
    laws, folders = tmp_path / "laws.py", []
    growth = {"law": f"{laws}:Capped", "rate": "1 / day", "threshold": 1.1, "limit": 2}

    def killed(model, level, job):
        folders.append(job.checkpoints)
        raise KeyboardInterrupt

    monkeypatch.setattr(type(small_case().settings), "solve", killed)
    for text in (LAWS, LAWS + "# a comment", LAWS.replace("* room", "* room**2")):
        laws.write_text(text)
        with pytest.raises(KeyboardInterrupt):
            small_case(skin__growth=growth).run(out=tmp_path / "out")
    assert folders[0] == folders[1] != folders[2]
