import sys

import h5py
import meshio
import numpy as np

from mechanobio.core.fingerprints import digests_behind
from mechanobio.geometry.mesh_table import MeshFile, mesh_in
from mechanobio.studies.campaign.subjects import subject_of
from tests.support import small_case

LAW = """
import mechanobio as mb
from neighbour_of_a_law import POWER

class Power(mb.GrowthLaw):
    rate: mb.Rate

    def growth_rate(self, elastic_stretch, growth):
        return self.rate * elastic_stretch**POWER
"""


def test_a_change_in_a_law_or_in_what_it_imports_is_noticed_but_not_a_comment(tmp_path):
    law, neighbour = tmp_path / "law.py", tmp_path / "neighbour_of_a_law.py"

    def subject(code, power):
        law.write_text(code)
        neighbour.write_text(f"POWER = {power}")
        growth = {"law": f"{law}:Power", "rate": "1 / day", "threshold": 1.1}
        uncertain = {"skin.growth.threshold": {"uniform": [1.05, 1.1]}}
        return subject_of(small_case(skin__growth=growth, uncertain=uncertain))

    stored = subject(LAW, 1).description
    assert subject(LAW + "# a remark", 1).is_described_by(stored)
    assert not subject(LAW.replace("self.rate", "2 * self.rate"), 1).is_described_by(stored)
    assert not subject(LAW, 2).is_described_by(stored)


def test_a_change_in_the_arrays_beside_a_mesh_is_noticed(tmp_path):
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1.0]])
    meshio.write(file := tmp_path / "body.xdmf", meshio.Mesh(corners, [("tetra", [[0, 1, 2, 3]])]))
    table = {"file": str(file), "unit": "mm"}

    def digests():
        mesh_in.cache_clear()  # as in the process that resumes
        mesh = MeshFile.model_validate(table, context={"folder": tmp_path})
        return digests_behind(mesh, "")

    stored = digests()
    assert digests() == stored
    with h5py.File(file.with_suffix(".h5"), "r+") as arrays:
        arrays["data0"][3, 2] = 2
    assert digests() != stored


OWN_NEIGHBOURS = """
import mechanobio as mb
import params
from helpers.scale import SCALE

class Scaled(mb.GrowthLaw):
    def growth_rate(self, elastic_stretch, growth):
        import params as again
        assert again is params
        return SCALE * params.RATE + 0 * growth
"""


def test_each_law_imports_its_own_neighbours_as_they_now_are(tmp_path):
    def law_in(name, rate):
        (tmp_path / name / "helpers").mkdir(parents=True, exist_ok=True)
        (tmp_path / name / "law.py").write_text(OWN_NEIGHBOURS)
        (tmp_path / name / "params.py").write_text(f"RATE = {rate}")
        (tmp_path / name / "helpers" / "scale.py").write_text("from params import RATE as SCALE")
        growth = {"law": f"{tmp_path / name / 'law.py'}:Scaled", "threshold": 1.1}
        return small_case(skin__growth=growth).settings.skin.growth

    laws = [law_in("a", 2), law_in("b", 3), law_in("a", 4)]
    assert [law.growth_rate(1.2, 1.0) for law in laws] == [4, 9, 16]
    assert "params" not in sys.modules
