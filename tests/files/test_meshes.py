import struct

import numpy as np
import pytest
import trimesh

from lookalike.base.errors import InputError
from lookalike.files import meshes
from lookalike.files.meshes import mesh_of, read_mesh
from tests.files.damage import cheaply, read_or_refused

ELL = [(2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)]  # A fan from the first corner would fill the notch.
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"


def ply(vertices, faces):
    header = f"ply\nformat ascii 1.0\nelement vertex {len(vertices)}\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    rows = [*vertices, *([len(face), *face] for face in faces)]
    return header + "".join(" ".join(map(str, row)) + "\n" for row in rows)


def obj(vertices, faces):
    rows = [*(["v", *vertex] for vertex in vertices), *(["f", *np.add(face, 1)] for face in faces)]
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def area(mesh):
    return trimesh.Trimesh(*mesh, process=False).area


@pytest.fixture
def read(tmp_path):
    def read(name, contents):
        (tmp_path / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return read_mesh(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("name", "options"), [("a.ply", {}), ("a.PLY", {"encoding": "ascii"}), ("a.obj", {})]
)
def test_reads_what_trimesh_writes(read, name, options):
    rng = np.random.default_rng(0)
    for count in (4, 9, 200):
        shape = trimesh.PointCloud(rng.normal(size=(count, 3))).convex_hull
        mesh = read(name, shape.export(file_type=name[2:].lower(), **options))
        np.testing.assert_allclose(mesh.vertices[mesh.triangles], shape.triangles, atol=1e-6)


@pytest.mark.parametrize("write", [ply, obj])
def test_concave_and_mixed_faces_keep_their_area(read, write):
    vertices, name = [(x, y, 0) for x, y in ELL], f"a.{write.__name__}"
    assert area(read(name, write(vertices, [range(6)]))) == pytest.approx(3)
    assert area(read(name, write(vertices, [range(6), [0, 1, 2]]))) == pytest.approx(3.5)


@pytest.mark.parametrize("order", ["<", ">", "text"])
def test_ply_as_blender_and_meshlab_write_it(read, order):
    """Faces of several sizes, among colours and texture coordinates."""
    faces, encoding = [[0, 1, 2], [*range(6)]], {"<": "binary_little_endian", ">": "binary_big_endian"}
    header = f"""ply\r\nformat {encoding.get(order, "ascii")} 1.0\r\ncomment café end_header
        element vertex 6\nproperty uint8 red\nproperty float x\nproperty float y\nproperty double z
        element face 2\nproperty list uchar uint vertex_index\nproperty list uchar float texcoord
        element edge 0\nproperty int vertex1\r\nend_header\r\n"""
    rows = [("Bffd", 10, x, y, 0) for x, y in ELL]
    rows += [(f"B{len(face)}IB2f", len(face), *face, 2, 0.5, 0.5) for face in faces]
    body = (
        struct.pack(order + codes, *row) if order in encoding else " ".join(map(str, [*row, "\n"])).encode()
        for codes, *row in rows
    )
    assert area(read("a.ply", header.encode() + b"".join(body))) == pytest.approx(3.5)


def test_any_simple_polygon_is_covered_once():
    rng = np.random.default_rng(1)
    for corners in rng.integers(4, 30, 40):
        angles = (np.arange(corners) + rng.uniform(0, 0.9, corners)) * 2 * np.pi / corners
        points = rng.uniform(0.2, 1, corners) * np.exp(1j * angles)
        plane = np.linalg.qr(rng.normal(size=(3, 2)))[0].T
        mesh = mesh_of(np.column_stack([points.real, points.imag]) @ plane, [range(corners)])
        assert area(mesh) == pytest.approx((points.conj() * np.roll(points, -1)).imag.sum() / 2)


def test_a_face_with_a_hole_and_straight_corners_is_covered_once():
    outer, hole = [(0, 0), (2, 0), (4, 0), (4, 4), (2, 4), (0, 4)], [(1, 1), (1, 3), (3, 3), (3, 1)]
    for turn in range(12):
        face = np.roll([*range(6), 0, *range(6, 10), 6], turn)
        assert area(mesh_of([(x, y, 0) for x, y in outer + hole], [face])) == pytest.approx(12)


def test_a_face_that_crosses_itself_everywhere_does_not_stall():
    vertices = np.random.default_rng(0).random((300, 3)) * (1, 1, 0)
    with cheaply():
        assert len(mesh_of(vertices, [range(300)]).triangles) == 298


def test_obj_as_programs_write_it(read):
    text = (
        b"\xef\xbb\xbfv 0 0 0 1 0 0\r\nmtllib gone.mtl\r\n# caf\xe9\r\n  v\t1 0 0\r\nv 0 1 0 # top\r\n"
        b"vt 0 0\r\nf -3/1 -2/1 -1/1\r\n\r\no second\r\nv 0 0 5\r\nvn 0 0 1\r\nf 1//1 2//1 \\\r\n -1//1"
    )
    assert read("a.obj", text).triangles.tolist() == [[0, 1, 2], [0, 1, 3]]


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.stl", TRIANGLE, "neither .ply nor .obj"),
        ("a.obj", "", "no faces"),
        ("a.obj", TRIANGLE.replace("1 0 0", "1,5 0 0"), "line 2"),
        ("a.obj", TRIANGLE.replace("1 0 0", "nan 0 0"), "finite"),
        ("a.obj", TRIANGLE + "f 0 1 2", "of its 3 vertices"),
        ("a.obj", TRIANGLE + "f 1 2", "three or more"),
        ("a.ply", TRIANGLE, "damaged"),
        ("a.ply", ply(np.eye(3), []), "no faces"),
        ("a.ply", ply(np.eye(3), [[0, 1, 3]]), "of its 3 vertices"),
        ("a.ply", ply(np.eye(3), [[0, 1, 2]] * 3)[:-8], "cut short"),
    ],
)
def test_bad_files_are_named(read, name, contents, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(name, contents)


def test_too_many_triangles(read, monkeypatch):
    monkeypatch.setattr(meshes, "MOST_TRIANGLES", 1)
    with pytest.raises(InputError, match="simplify it"):
        read("a.obj", TRIANGLE * 2)
    with pytest.raises(InputError, match="simplify it"):
        read("a.ply", ply(np.eye(3), [[0, 1, 2]] * 2))


@pytest.mark.parametrize(("suffix", "options"), [("ply", {}), ("ply", {"encoding": "ascii"}), ("obj", {})])
def test_a_damaged_file_gives_a_sound_mesh_or_an_error(tmp_path, suffix, options):
    def read():
        mesh = read_mesh(path)
        assert np.isfinite(mesh.vertices[mesh.triangles]).all()

    trimesh.creation.box().export(path := tmp_path / f"a.{suffix}", **options)
    read_or_refused(path, read, 210)


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-16", "\r\n"), ("ascii", "\r")])
def test_text_meshes_as_editors_save_them(tmp_path, encoding, line_end):
    corners = ["0 0 0", "1.5 0 0", "0 1 0"]
    header = ["ply", "format ascii 1.0", "element vertex 3", *(f"property float {axis}" for axis in "xyz")]
    header += ["element face 1", "property list uchar int vertex_indices", "end_header"]
    files = {
        "a.ply": [*header, *corners, "3 0 1 2"],
        "a.obj": [*(f"v {each}" for each in corners), "f 1 2 3"],
    }
    for name, lines in files.items():
        (tmp_path / name).write_bytes(line_end.join(lines).encode(encoding))
        vertices, triangles = read_mesh(tmp_path / name)
        assert (vertices[1].tolist(), triangles.tolist()) == ([1.5, 0, 0], [[0, 1, 2]])
