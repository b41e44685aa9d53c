import h5py
import meshio
import numpy as np

from mechanobio.core.fingerprints import digests_behind
from mechanobio.geometry.mesh_table import MeshFile, mesh_in
from mechanobio.studies.subjects import subject_of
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
