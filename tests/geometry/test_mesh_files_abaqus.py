"""Synthetic Abaqus decks of unit cubes."""

import numpy as np
import pytest

from mechanobio.geometry.mesh_files import read_mesh
from mechanobio.geometry.refinement import as_hexahedra
from tests.geometry.test_mesh_files import area, refusal, vector_areas, volume
from tests.support import python

NODES = """1, 0., 0., 0.\n2, 1., 0., 0.\n3, 1., 1., 0.\n4, 0., 1., 0.
5, 0., 0., 1.\n6, 1., 0., 1.\n7, 1., 1., 1.\n8, 0., 1., 1.\n"""
ELEMENT = "*Element, type=C3D8R, elset=Tissue\n1, 1, 2, 3, 4, 5, 6, 7, 8\n"
CUBE = f"*Node\n{NODES}{ELEMENT}"
ENDS = "*Surface, name=base\ntissue, S1\n*Surface, name=lid\ntissue, S2\n"


def part(name, cards=CUBE + ENDS):
    return f"*Part, name={name}\n{cards}*End Part\n"


def assembly(*instances, cards=""):
    placed = (
        f"*Instance, name={n}, part={p}\n{place}\n*End Instance\n" for n, p, place in instances
    )
    return f"*Assembly, name=all\n{''.join(placed)}{cards}*End Assembly\n"


@pytest.fixture
def deck(tmp_path):
    def write(text, encoding="utf-8", newline="\n"):
        (tmp_path / "deck.INP").write_text(text, encoding, newline=newline)
        return tmp_path / "deck.INP"

    return write


def bounds(mesh, region):
    points = mesh.points[mesh.cells[mesh.regions[region]].ravel()]
    return pytest.approx([*points.min(axis=0), *points.max(axis=0)])


def test_instances_are_moved_and_then_turned(deck):
    parts = part("skin") + part("fat", CUBE.replace("1.\n", "2.\n") + ENDS) + part("spare")
    sets = "*Elset, elset=both\nA.1, b.TISSUE\n*Nset, nset=foot, instance=B, generate\n1, 4\n"
    turned = "5., 0., 0.\n1., 0., 0., 1., 0., 1., 90."
    path = deck(parts + assembly(("a", "Skin", ""), ("b", "fat", turned), cards=sets))
    mesh = read_mesh(path, 1.0)
    assert set(mesh.regions) == {"a", "b", "a.Tissue", "b.Tissue", "both"}
    assert bounds(mesh, "a") == [0, 0, 0, 1, 1, 1]
    assert bounds(mesh, "b.Tissue") == [0, 4, 0, 1, 5, 2]
    assert volume(mesh, "both") == pytest.approx(3)
    assert np.array_equal(mesh.surfaces["foot"], mesh.surfaces["b.base"])

    for name in ("FAT", "b"):
        assert bounds(read_mesh(path, 1.0, name), "Tissue") == [0, 4, 0, 1, 5, 2]
    assert set(read_mesh(path, 1.0, "skin").surfaces) == {"base", "lid"}
    assert bounds(read_mesh(path, 1.0, "spare"), "Tissue") == [0, 0, 0, 1, 1, 1]
    assert "did you mean 'skin'" in refusal(path, "skinn")


def test_parts_that_meet_are_read_only_if_tied(deck):
    assert "choose a part from skin, fat" in refusal(deck(part("skin") + part("fat")))

    def stacked(place, tie):
        return deck(part("c") + assembly(("a", "c", ""), ("b", "c", place), cards=tie))

    assert "a (of c), b (of c)" in refusal(stacked("0, 0, 1", ""))
    tie = "*Tie, name=glue\nb.base, a.lid\n"
    mesh = read_mesh(stacked("0, 0, 1", tie), 1.0)
    assert (len(mesh.points), volume(mesh, "Tissue")) == (12, pytest.approx(2))
    assert "do not match" in refusal(stacked("0.5, 0, 1", tie))
    assert len(read_mesh(stacked("0.5, 0, 1", tie), 1.0, "b").cells) == 1


def test_an_unknown_element_is_named_unless_its_part_is_not_read(deck):
    path = deck(part("skin") + part("gel", CUBE.replace("C3D8R", "U17")))
    assert "*Element at line 28: the element U17 is not supported" in refusal(path)
    assert len(read_mesh(path, 1.0, "skin").cells) == 1


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize(
    ("element", "faces"),
    [  # the nodes of S1, S2 and so on
        ("C3D8\n1, 1, 2, 3, 4, 5, 6, 7, 8", "1234 5876 1562 2673 3784 4851"),
        ("DC3D4\n1, 1, 2, 3, 7", "123 172 273 371"),
    ],
)
def test_faces_have_abaqus_numbers_even_in_a_mirrored_cell(deck, element, faces, mirror):
    faces = dict(enumerate(faces.split(), 1))
    cards = [f"*Surface, name=s{k}\n1, S{k}\n*Nset, nset=n{k}\n{','.join(faces[k])}" for k in faces]
    nodes = NODES.replace("1.\n", f"{mirror}\n")
    mesh = read_mesh(deck("\n".join([f"*Node\n{nodes}*Element, type={element}", *cards])), 1.0)
    for k in faces:
        assert set(*mesh.corners_of(mesh.surfaces[f"s{k}"])) == set(mesh.node_sets[f"n{k}"])
        assert np.array_equal(mesh.surfaces[f"s{k}"], mesh.surfaces[f"n{k}"])


def test_other_ways_to_make_a_surface(deck):
    cards = """*Surface, name=skin\nTissue,\n*Surface, name=wall, combine=difference\nskin, base
        *Nset, nset=all, elset=tissue\n*Surface, type=NODE, name=dots\nall, 1.
        *Node\n11, 9, 9, 9\n12, 8, 9, 9\n13, 9, 8, 9\n*Element, type=R3D3, elset=tool\n7, 11, 12, 13
        *Element, type=S4R, elset=film\n8, 5, 6, 7, 8\n*Element, type=B31\n9, 1, 11\n"""
    mesh = read_mesh(deck(CUBE + ENDS + cards), 1.0)
    areas = {name: area(mesh, name) for name in mesh.surfaces}
    assert areas == {"base": 1, "lid": 1, "skin": 6, "wall": 5, "all": 6, "dots": 6, "film": 1}
    assert len(mesh.points) == 8


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n")])
def test_decks_as_people_type_them(deck, tmp_path, encoding, newline):
    (tmp_path / "mesh").mkdir()
    (tmp_path / "mesh/nodes.txt").write_text("1,,,0\n2, 1.D0\n" + NODES.split("\n", 2)[2])
    text = """*system\n10, 0, 0, 10, 1, 0\n *NODE\n** Zöllner\n*include, INPUT=mesh\\nodes.txt
*element, TYPE = c3d8,\n  Elset="peau, côté droit"\n1, 1, 2, 3, 4,\n** the lid\n\n5, 6, 7, 8,
*N SET, nset=Lid,\n5, 6\n*nset, nset=LID, generate\n7, 20, 1\n*Elset, elset=copy\n"PEAU, côté droit"
"""
    mesh = read_mesh(deck(text, encoding, newline), 1.0)
    assert bounds(mesh, "peau, côté droit") == bounds(mesh, "copy").expected
    assert bounds(mesh, "copy") == [9, 0, 0, 10, 1, 1]
    assert vector_areas(mesh, "Lid").tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"*Part, name=skin\n{CUBE}", "cut short: *Part at line 1 has no *End Part"),
        (CUBE[:-4], "element 1 does not have the 8 nodes of a C3D8R"),
        (CUBE.replace("7, 8", "7, 9"), "uses node 9, which is not defined"),
        (CUBE.replace("2, 1.", "2, <x>"), "line 3: '<x>' is not a number"),
        (CUBE.replace("2, 1.", "2, NaN"), "(nan, 0, 0), which is not finite"),
        (CUBE.replace("3, 4, 5", "4, 3, 5"), "element 1, near (0.5, 0.5, 0.5), is tangled"),
        (CUBE + CUBE, "node 1 is defined twice"),
        (CUBE + "*El, type=C3D8", "'el' could be short for elcopy or element"),
        (CUBE + "*MPC\nBEAM, 1, 7", "*MPC at line 12 is not supported"),
        (CUBE + "*MPC\nTIE, 1, 7", "*MPC at line 12 is not supported"),
        (CUBE + "*Equation\n2\n1, 3, 1., 7, 3, -1.", "*Equation at line 12 is not supported"),
        (CUBE + "*Rigid Body, ref node=1, elset=tissue", "makes solid elements rigid"),
        (CUBE + "*Embedded Element, host elset=tissue", "*Embedded Element at line 12 is not"),
        (CUBE + "*Step\n*Model Change, remove\ntissue", "*Model Change at line 13 is not"),
        (CUBE.replace("C3D8R", "CPS8"), "no volume cells, only: CPS8"),
        (CUBE + "*Element, type=S4, elset=cut\n2, 1, 2, 7, 8", "the group 'cut' has a quadri"),
        (CUBE + "*Elset, elset=a\nb", "*Elset at line 12: the element set 'b' is not defined"),
        (CUBE + "*Surface, name=a\n1, S7", "a hexahedron has no face S7"),
        (CUBE + "*Tie, name=a\n1, 2", "the surface '1' is not defined"),
        (CUBE + "*Elcopy, old set=tissue", "*Elcopy at line 12 is not supported"),
        (CUBE + "*Include, input=absent.inp", "line 12: absent.inp: cannot be read: No such file"),
        (CUBE + "*Include, input=deck.INP", "it includes itself"),
        (CUBE.replace("*Node", "*Node, system=C"), "only rectangular coordinates"),
        (assembly(("a", "skin", "")), "the part 'skin' is not defined"),
        (part("c") + assembly(("a", "c", "1, 2")), "a translation of 3 numbers"),
        ("hello", "it has no *Element"),
    ],
)
def test_faults_are_named(deck, text, cause):
    assert cause in refusal(deck(text))


@pytest.mark.shared
@pytest.mark.parametrize("name", [None, "skin", "inst-skin"])
def test_the_skin_growth_deck(shared, name):
    path = shared / "data/skin-growth/abaqus_deck.inp"
    mesh = read_mesh(path, 1.0, name)
    assert (len(mesh.points), len(mesh.regions["elskin"])) == (1323, 800)
    assert volume(mesh) == pytest.approx(100 * 100 * 3)
    assert vector_areas(mesh, "surf_skin").sum(axis=0) == pytest.approx([0, 0, -1e4])
    assert set(mesh.node_sets) == {"nskin_fixed", "nskin_fixed_broad", "nskin_fixed_outer"}
    assert "no volume cells, only: F3D4, S4R" in refusal(path, "expander")


def test_a_name_gives_all_the_nodes_that_the_file_means_by_it(deck):
    sets = {"base": "1, 2, 3, 4", "lid": "5, 6", "more": "1, 2, 3, 4, 7", "corner": "8"}
    cards = "".join(f"*Nset, nset={name}\n{nodes}\n" for name, nodes in sets.items())
    mesh = read_mesh(deck(CUBE + ENDS + cards), 1.0)
    assert mesh.nodes_of("base").tolist() == [0, 1, 2, 3]
    assert mesh.nodes_of("more").tolist() == [0, 1, 2, 3, 6]  # though it covers a face too
    assert mesh.nodes_of("corner").tolist() == [7]
    fine = as_hexahedra(mesh, 1)
    assert fine.points[fine.nodes_of("base"), 2].tolist() == [0] * 9
    for each in (mesh, fine):
        with pytest.raises(ValueError, match="'lid' is both a surface and a node set"):
            each.nodes_of("lid")
    with pytest.raises(ValueError, match="did you mean 'corner'"):
        mesh.nodes_of("corners")


def test_a_grip_is_left_and_named_unless_it_may_join_pieces(deck, caplog):
    grip = "*Node\n99, 0, 0, 5\n*Equation\n2\n7, 3, 1., 99, 3, -1.\n*Coupling, surface=lid\n"
    assert len(read_mesh(deck(CUBE + ENDS + grip), 1.0).cells) == 1
    assert caplog.messages[-1].endswith("Left: *Coupling, *Equation")
    apart = assembly(("a", "c", ""), ("b", "c", "0, 0, 2"), cards="*Coupling, surface=a.lid\n")
    assert "*Coupling at line 25 is not supported" in refusal(deck(part("c") + apart))


def test_the_faces_of_wedges_and_the_free_faces_of_mixed_cells(deck):
    wedge = "*Node\n9, 2, 0, 0\n10, 2, 0, 1\n*Element, type=C3D6, elset=Tissue\n2, 2,9,3,6,10,7\n"
    faces = "".join(f"*Surface, name=s{k}\n2, S{k}\n" for k in range(1, 6))
    mesh = read_mesh(deck(CUBE + wedge + faces + "*Surface, name=all\ntissue\n"), 1.0)
    outwards = [[0, 0, -0.5], [0, 0, 0.5], [0, -1, 0], [1, 1, 0], [-1, 0, 0]]
    for k, expected in enumerate(outwards, 1):
        assert vector_areas(mesh, f"s{k}").sum(axis=0) == pytest.approx(expected)
    assert area(mesh, "all") == pytest.approx(7 + 2**0.5)


def test_a_display_body_is_no_tissue_and_a_partial_tie_is_refused(deck):
    def stacked(cards):
        return deck(part("c") + assembly(("a", "c", ""), ("b", "c", "0, 0, 1"), cards=cards))

    assert len(read_mesh(stacked("*Display Body, instance=B\n"), 1.0).cells) == 1
    assert "only some nodes" in refusal(stacked("*Tie, name=t, tied nset=few\nb.base, a.lid\n"))


def test_a_deck_has_the_same_digest_in_every_process(deck):
    sets = "".join(f"*Nset, nset={name}\n1, 2, 3, 4\n" for name in "abcdef")
    script = """import sys, mechanobio as mb
mesh = {"file": sys.argv[1], "unit": "mm"}
body = mb.Body.model_validate({"mesh": mesh}, context={"folder": ""})
print(body.mesh.data_behind())"""
    printed = {python("-c", script, deck(CUBE + sets), PYTHONHASHSEED=seed).stdout for seed in "12"}
    assert len(printed) == 1
    assert "'f': 'surface'" in printed.pop()
