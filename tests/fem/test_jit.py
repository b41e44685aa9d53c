import os
import subprocess
import time

from llvmlite import binding

from mechanobio.core.cache import native_cache
from tests.support import python, python_command, small_case

COMPILE = """
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI
from mechanobio.fem.jit import compile_form
line = mesh.create_unit_interval(MPI.COMM_SELF, 2)
print(round(fem.assemble_scalar(compile_form(ufl.SpatialCoordinate(line)[0] * ufl.dx)), 9))
"""


def test_a_killed_compile_does_not_hold_up_later_or_concurrent_jobs(tmp_path):
    cache = {"MECHANOBIO_CACHE": str(tmp_path)}
    with subprocess.Popen(python_command("-c", COMPILE), env={**os.environ, **cache}) as victim:
        while victim.poll() is None and not list(tmp_path.rglob("*.c")):
            time.sleep(0.001)
        victim.kill()
    assert list(tmp_path.rglob("*.c"))
    assert not list(tmp_path.rglob("*.cached"))

    together = python("-c", COMPILE, ranks=2, **cache)
    assert together.stdout.count("0.5") == 2
    assert len(list(tmp_path.rglob("*.cached"))) == 1


def test_another_environment_does_not_compile_into_a_finished_folder(tmp_path):
    another = "import sysconfig; sysconfig.get_config_vars()['CFLAGS'] += ' -I/another'"
    for preamble in ("", another):
        assert "0.5" in python("-c", preamble + COMPILE, MECHANOBIO_CACHE=str(tmp_path)).stdout
    assert len({file.parent for file in tmp_path.rglob("*.so")}) == 2


def test_each_kind_of_processor_has_its_own_machine_code(monkeypatch, tmp_path):
    monkeypatch.setenv("MECHANOBIO_CACHE", str(tmp_path))
    here = native_cache.__wrapped__()
    monkeypatch.setattr(binding, "get_host_cpu_name", lambda: "another")
    assert native_cache.__wrapped__() != here


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MECHANOBIO_CACHE", str(tmp_path / "file"))
    assert os.access(native_cache.__wrapped__(), os.W_OK)


def test_other_values_and_meshes_reuse_the_compiled_forms(monkeypatch):
    small_case().run()
    monkeypatch.setattr("mechanobio.fem.jit.tempfile", None)  # compiling would now fail
    for count in range(4, 16):  # past the 10th mesh and constant, where UFL's ordering turns over
        case = small_case(
            skin__material__shear_modulus=f"{count / 10} MPa",
            skin__growth__exponent=count / 10,
            levels__coarse__cells=[count, 4, 1],
            output__times=["0.01 day"],
        )
        assert case.run()["pressure"] > 0


def test_a_compiler_that_only_the_host_has_is_passed_over(tmp_path):
    assert "0.5" in python("-c", COMPILE, MECHANOBIO_CACHE=str(tmp_path), CC="icx -O2").stdout
