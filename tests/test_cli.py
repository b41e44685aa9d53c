import signal
import subprocess
import time

import meshio
import pytest

import mechanobio as mb
from tests.support import (
    EXAMPLES,
    KINDS,
    PAPER,
    assert_same_result,
    command,
    fills,
    python,
    python_command,
    saved,
    small_case,
)


def test_new_prints_the_demo_which_checks_and_runs(tmp_path):
    case = tmp_path / "ma peau é.toml"
    case.write_text(command("new", "tissue-expansion").stdout)
    assert case.read_text() == (EXAMPLES / "balloon.toml").read_text()

    report = command("check", case).stdout
    assert all(word in report for word in ("level coarse", "800 hexahedra", "aspect ratio", "GB"))

    out = tmp_path / "résultats 1"
    changes = ["--set", "skin.growth.rate=0.8 / day", "--set", 'output.times=["1 day"]']
    finished = command("run", case, "--out", out, "--level", "coarse", *changes, DISPLAY="")
    assert finished.returncode == 0
    assert "100%" in finished.stderr
    assert str(out / "picture.png") in finished.stdout
    assert f"peak_pressure = {mb.open_result(out)['peak_pressure']:.5g} kPa" in finished.stdout
    assert 'rate = "0.8 / day"' in mb.open_result(out).attrs["case"]


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize(
    ("change", "key"),
    [
        ("skin.thicknes=3 mm", "skin.thicknes"),
        ("skin.thickness=3 kg", "skin.thickness"),
        ("skin.growth.rate=-1 / day", "skin.growth.rate"),
        ("output.probes.spacing=20 mm", "output.probes"),
        ("expander.size[0]=120 mm", "expander.size"),
    ],
)
def test_bad_input_exits_2_with_one_message(change, key, ranks, tmp_path):
    finished = command("run", PAPER, "--out", tmp_path / "out", "--set", change, ranks=ranks)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert finished.stderr.startswith(f"error: {PAPER}: {key}: ")
    assert len(finished.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new", "skin"], "there is no model 'skin'"),
        (["run", PAPER], "Missing option '--out'"),
        (["run", PAPER, "--out", PAPER], "is a file"),
        (["run", PAPER, "--out", PAPER / "below"], "cannot be written"),
        (["check", PAPER, "--set", "thickness"], "should be KEY=VALUE"),
    ],
)
def test_bad_arguments_exit_2_with_one_message(arguments, message):
    finished = command(*arguments, ranks=2)
    assert finished.returncode == 2
    assert finished.stderr.count(message) == 1
    assert "Traceback" not in finished.stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_run_that_cannot_converge_says_when_and_where_and_keeps_the_rest(ranks, tmp_path):
    case = saved(small_case(expander__fills=fills((0, 45), (1, 1e6))), tmp_path)
    finished = command("run", case, "--out", tmp_path, "--quiet", ranks=ranks)
    assert finished.returncode == 1
    assert (
        finished.stderr.count("stopped on day 1, at ") == finished.stderr.count("worst at (") == 1
    )
    kept = mb.open_result(tmp_path)
    assert (list(kept["time"]), kept.attrs["status"]) == ([0.5], "failed")
    assert (tmp_path / "picture.png").exists()
    frames = (meshio.read(tmp_path / "fields" / f"skin-{name}.vtu") for name in ("0000", "stopped"))
    last_output, stopped = (frame.point_data["displacement"].max() for frame in frames)
    assert stopped > last_output + 5

    again = command("run", case, "--out", tmp_path, ranks=ranks)
    assert again.returncode == 2
    assert again.stderr.count("--overwrite") == 1


@pytest.mark.parametrize(
    ("kind", "ranks", "cells"),
    [*((kind, 2, [10, 10, 2]) for kind in KINDS), ("balloon", 5, [4, 4, 1])],
)
def test_any_number_of_ranks_gives_the_same_results_and_fields(kind, ranks, cells, tmp_path):
    """Five ranks share four cells, so one has none."""
    centre = ["44 mm", "47 mm"] if ranks == 2 else None
    short = ["0.5 day", "2 day"] if ranks == 2 else ["0.02 day"]
    case = small_case(
        kind, expander__centre=centre, levels__coarse__cells=cells, output__times=short
    )
    finished = command(
        "run", saved(case, tmp_path), "--out", tmp_path / "many", "--quiet", ranks=ranks
    )
    assert (finished.returncode, finished.stderr) == (0, "")
    one = case.run(out=tmp_path / "one")
    assert_same_result(mb.open_result(tmp_path / "many"), one)
    fields = [meshio.read(tmp_path / name / "fields" / "skin-0000.vtu") for name in ("one", "many")]
    assert fields[0].point_data["displacement"] == pytest.approx(
        fields[1].point_data["displacement"], abs=1e-4
    )
    assert fields[0].cell_data["stress"][0] == pytest.approx(
        fields[1].cell_data["stress"][0], abs=1e-4
    )


@pytest.mark.parametrize(("ranks", "sent"), [(1, signal.SIGTERM), (2, signal.SIGINT)])
def test_an_interrupt_ends_every_rank_and_spares_earlier_results(ranks, sent, tmp_path):
    (tmp_path / "result.nc").write_text("earlier")
    arguments = ["-m", "mechanobio", "run", PAPER, "--out", tmp_path, "--overwrite", "--quiet"]
    with subprocess.Popen(
        python_command(*arguments, ranks=ranks), stderr=subprocess.PIPE, text=True
    ) as run:
        while run.poll() is None and not list(tmp_path.rglob("*.vtu")):
            time.sleep(0.05)
        run.send_signal(sent)
        _, errors = run.communicate(timeout=60)
    assert "Traceback" not in errors
    assert ranks > 1 or run.returncode == 130  # mpirun has its own idea of the status
    assert (tmp_path / "result.nc").read_text() == "earlier"


def test_a_case_is_checked_without_what_only_solving_and_writing_need():
    loaded = python("-X", "importtime", "-m", "mechanobio", "check", PAPER).stderr.split()
    assert "mechanobio.core.case" in loaded
    assert not {"dolfinx", "matplotlib", "meshio", "xarray"} & set(loaded)


def test_help_and_import_load_no_heavy_library():
    loaded = python("-X", "importtime", "-m", "mechanobio", "--help").stderr
    assert "mechanobio.cli" in loaded
    assert not any(name in loaded for name in ("numpy", "mpi4py", "pydantic", "dolfinx", "pint"))
