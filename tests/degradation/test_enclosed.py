import itertools

import numpy as np
import pytest
import trimesh

from mechanobio.geometry import surface
from mechanobio.models.degradation.geometry.enclosed import read_solid

CUBE = trimesh.creation.box(bounds=[[0, 0, 0], [1, 1, 1]]).triangles
LINES = [np.arange(-0.875, 4, 0.25)] * 3


def box(low, high):
    return np.add(low, CUBE * np.subtract(high, low))


def in_box(low, high):
    nodes = np.stack(np.meshgrid(*LINES, indexing="ij"), axis=-1)
    return ((nodes > low) & (nodes < high)).all(axis=-1)


def binary(triangles, header=b"solid, but binary"):
    records = np.zeros(len(triangles), "(3,)<f4, (3,3)<f4, <u2")
    records["f1"] = triangles
    return header.ljust(80) + len(triangles).to_bytes(4, "little") + records.tobytes()


def text(triangles):
    vertices = ("".join(f"  vertex {x:e} {y:e} {z:e}\n" for x, y, z in t) for t in triangles)
    facets = (f"facet normal 0 0 0\n outer loop\n{v} endloop\nendfacet\n" for v in vertices)
    return f"solid vertex model\n{''.join(facets)}endsolid vertex model\n".encode()


def flipped(triangles, seed=0):
    turn = np.random.default_rng(seed).random((len(triangles), 1, 1)) < 0.5
    return np.where(turn, triangles[:, ::-1], triangles)


@pytest.fixture
def read(tmp_path):
    def read(*parts, name="part.stl", unit=1.0):
        data = parts[0] if isinstance(parts[0], bytes) else binary(np.concatenate(parts))
        (tmp_path / name).write_bytes(data)
        return read_solid(tmp_path / name, unit)

    return read


BRICK = box(0, [1, 2, 3])
NEEDLES = [[[0, 0, 0], [0, 0, 1], [0, 0, 3]], [[9, 9, 9], [9, 9, 9], [8, 8, 8]]]
BRICK_MESH = trimesh.creation.box(bounds=[[0, 0, 0], [1, 2, 3]])
EXPORTS = {
    "binary.stl": binary(BRICK),
    "padded.stl": binary(BRICK) + b"\r\n",
    "uncounted.stl": bytes(84) + binary(BRICK)[84:],
    "text.stl": text(BRICK),
    "WINDOWS.STL": b"\xef\xbb\xbf" + text(BRICK).upper().replace(b"\n", b"\r\n"),
    "two_solids.stl": text(BRICK[:5]) + text(BRICK[5:]),
    "inside_out.stl": binary(BRICK[:, ::-1]),
    "flipped.stl": binary(flipped(BRICK)),
    "duplicates.stl": binary(np.vstack([BRICK, BRICK[:3], BRICK[7:8, ::-1]])),
    "twice.stl": binary(np.vstack([BRICK, BRICK])),
    "two_sided.stl": binary(np.vstack([BRICK, BRICK[:, ::-1]])),
    "degenerate.stl": binary(np.vstack([BRICK, NEEDLES])),
    "rounded.stl": binary(BRICK + np.random.default_rng(0).normal(0, 3e-7, BRICK.shape)),
    "mesh.ply": BRICK_MESH.export(file_type="ply"),
    "mesh.OBJ": BRICK_MESH.export(file_type="obj").encode(),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_solid(read, name):
    solid = read(EXPORTS[name], name=name)
    assert solid.bounds == pytest.approx(np.array([[0, 0, 0], [1, 2, 3]]), abs=2e-6)
    assert solid.area == pytest.approx(22, rel=1e-5)
    assert np.array_equal(solid.contains(LINES), in_box(0, [1, 2, 3]))


@pytest.mark.parametrize("write", [binary, text])
@pytest.mark.parametrize("offset", [0, 0.5])
def test_a_box_of_n_spacings_has_n_nodes_across(read, write, offset):
    random = np.random.default_rng(1)
    for _ in range(10):
        low, spacing = random.uniform(-9, 9, 3), random.uniform(0.01, 1)
        n = random.integers(1, 9, 3)
        solid = read(write(box(low, low + n * spacing) / 25.4), unit=25.4)
        inside = solid.contains([at + (np.arange(-2, 12) + offset) * spacing for at in low])
        assert inside.sum() == n.prod()
        assert inside[2 : 2 + n[0], 2 : 2 + n[1], 2 : 2 + n[2]].all()


@pytest.mark.parametrize("nudged", [True, False])
def test_rays_through_edges_and_vertices(read, monkeypatch, nudged):
    if not nudged:
        monkeypatch.setattr(surface.Surface, "rounding", 0.0)
    octahedron = [np.diag(signs) * 5.0 for signs in itertools.product([-1, 1], repeat=3)]
    lines = [np.arange(-6.0, 7)] * 3
    distance = np.abs(np.meshgrid(*lines)).sum(axis=0)
    inside = read(np.array(octahedron)).contains(lines)
    assert inside[distance < 5].all()
    assert not inside[distance > 5].any()


def test_a_tilted_torus_has_its_closed_form(read):
    torus = trimesh.creation.torus(2, 0.7, major_sections=200, minor_sections=100)
    turn = trimesh.transformations.rotation_matrix(0.7, [1, 2, 3])[:3, :3]
    solid = read(flipped(torus.triangles @ turn.T))
    lines = [np.linspace(-3, 3, n) for n in (200, 210, 20)]
    x, y, z = np.tensordot(turn.T, np.meshgrid(*lines, indexing="ij"), 1)
    depth = 0.7 - np.hypot(np.hypot(x, y) - 2, z)
    sure = np.abs(depth) > 1e-3
    assert np.array_equal(solid.contains(lines)[sure], depth[sure] > 0)
    assert solid.area == pytest.approx(4 * np.pi**2 * 2 * 0.7, rel=5e-4)


UNIONS = {
    "apart": ([(0, 1), (2, 3)], 12),
    "overlapping": ([(0, 2), (1, 3)], 42),
    "face to face": ([(0, 1), ([1, 0, 0], [2, 1, 1])], 10),
    "edge to edge": ([(0, 1), ([1, 1, 0], [2, 2, 1])], 12),
    "small on large": ([(0, 2), ([0.5, 0.5, 2], [1.5, 1.5, 3])], 28),
    "bracket": ([(0, [3, 1, 1]), (0, [1, 3, 1])], 22),
    "flush inside": ([(0, 3), ([1, 1, 2], [2, 2, 3])], 54),
    "bricks": ([(at, np.add(at, 1)) for at in itertools.product(range(3), repeat=3)], 54),
}


@pytest.mark.parametrize("name", UNIONS)
@pytest.mark.parametrize("spoil", [np.array, flipped, lambda t: t[:, ::-1]])
def test_shells_make_their_union(read, name, spoil):
    boxes, area = UNIONS[name]
    solid = read(box(*boxes[0]), *(spoil(box(*corners)) for corners in boxes[1:]))
    assert np.array_equal(solid.contains(LINES), np.any([in_box(*b) for b in boxes], axis=0))
    assert solid.area == pytest.approx(area, rel=2e-3)


def test_a_shared_wall_cancels_and_a_shared_outer_face_does_not(read):
    mirrored = read(CUBE, CUBE[:, ::-1] * [-1, 1, 1])
    assert mirrored.area == pytest.approx(10)
    assert np.array_equal(mirrored.contains(LINES), in_box([-1, 0, 0], 1))
    stretched = read(CUBE, box(0, [2, 1, 1]))
    assert stretched.area == pytest.approx(10, rel=2e-3)
    assert np.array_equal(stretched.contains(LINES), in_box(0, [2, 1, 1]))


@pytest.mark.parametrize("way", [1, -1])
def test_a_cavity_is_empty_and_an_island_in_it_is_solid(read, way):
    solid = read(box(1, 2), box(0, 3), box(0.5, 2.5)[:, ::way])
    assert np.array_equal(solid.contains(LINES), in_box(0, 3) & ~in_box(0.5, 2.5) | in_box(1, 2))
    assert solid.area == pytest.approx(54)


def test_a_spoke_with_buried_ends_is_no_cavity(read):
    solid = read(trimesh.creation.torus(2, 0.7).triangles, box([-2, -0.1, -0.1], [2, 0.1, 0.1]))
    assert solid.contains([np.array([-1.9, 0.0]), np.zeros(1), np.zeros(1)]).all()


def test_an_open_surface_is_read_but_encloses_nothing(read, tmp_path):
    with pytest.raises(ValueError, match=r"not closed: it has 4 open edges, .* at \(.*, 3\) mm"):
        read(BRICK[BRICK[:, :, 2].min(axis=1) < 3])
    assert surface.read_surface(tmp_path / "part.stl", 1.0).triangles.shape == (10, 3)


SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
FAULTS = {
    "empty.stl": (b"", "file is empty"),
    "no_triangles.stl": (binary(BRICK[:0]), "no triangles"),
    "no_facets.stl": (text([]), "no triangles"),
    "short.stl": (binary(BRICK)[:-60], "10 of 12 triangles"),
    "short_text.stl": (text(BRICK) + text(BRICK + 5)[:-200], "cut short"),
    "nan.stl": (binary(np.where(BRICK == 3, np.nan, BRICK)), "not finite"),
    "nan_text.stl": (text(np.where(BRICK == 3, np.nan, BRICK)), "not finite"),
    "commas.stl": (text(BRICK).replace(b".", b","), "vertex cannot be read"),
    "page.stl": (b"<html>Not found</html>", "not an STL"),
    "flat.stl": (binary(SQUARE[[[0, 1, 2], [0, 2, 3], [1, 0, 3], [1, 3, 2]]]), "no volume"),
    "short.ply": (EXPORTS["mesh.ply"][:-30], "cut short"),
    "points.obj": (b"v 0 0 0\nv 1 0 0\n", "no triangles"),
    "part.step": (b"ISO-10303-21;", "has to be an .stl"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_file_is_refused_by_name(read, tmp_path, name):
    with pytest.raises(ValueError, match=FAULTS[name][1]) as refusal:
        read(FAULTS[name][0], name=name)
    assert str(refusal.value).startswith(f"{tmp_path / name}: ")


def test_missing_and_oversized_files_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"absent\.stl: cannot be read: No such file"):
        read_solid(tmp_path / "absent.stl", 1.0)
    monkeypatch.setattr(surface, "MOST_TRIANGLES", 11)
    with pytest.raises(ValueError, match="12 triangles are above the limit"):
        read(BRICK)
