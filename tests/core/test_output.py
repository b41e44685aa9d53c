import errno
import itertools
import shutil
from pathlib import Path

import pytest
import xarray as xr

import mechanobio as mb
from mechanobio.core import output
from tests.support import assert_same_result, fills, saved, small_case


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def earlier(tmp_path):
    small_case().run(out=tmp_path)
    (tmp_path / "fields" / "notes.txt").write_text("mine")
    return contents(tmp_path)


def test_a_run_without_a_folder_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_case().run()
    assert not list(tmp_path.iterdir())


def test_a_stored_result_is_whole_and_can_be_run_again(tmp_path):
    result = small_case().run(out=tmp_path)
    stored = mb.open_result(tmp_path)
    xr.testing.assert_identical(stored, result)
    assert (stored.attrs["format_version"], stored.attrs["status"]) == (1, "complete")
    assert "fenics-dolfinx" in stored.attrs["versions"]
    assert all(stored[name].attrs["units"] for name in stored.data_vars)
    (tmp_path / "again.toml").write_text(stored.attrs["case"])
    xr.testing.assert_allclose(mb.load(tmp_path / "again.toml").run(), result, rtol=1e-12)


def test_other_files_are_not_taken_for_results(tmp_path):
    with pytest.raises(mb.InputError, match="not a NetCDF file"):
        mb.open_result(saved(small_case(), tmp_path))
    xr.Dataset(attrs={"format_version": 99}).to_netcdf(tmp_path / "result.nc", engine="h5netcdf")
    with pytest.raises(mb.InputError, match="needs a newer mechanobio"):
        mb.open_result(tmp_path)


def test_results_are_not_replaced_unasked(tmp_path, earlier):
    with pytest.raises(mb.InputError, match=r"already holds result\.nc"):
        small_case("pocket").run(out=tmp_path)
    assert contents(tmp_path) == earlier


def test_overwriting_leaves_nothing_stale_and_spares_other_files(tmp_path, earlier):
    small_case("pocket", output__times=["1 day"]).run(out=tmp_path, overwrite=True)
    names = {path.name for path in contents(tmp_path)}
    assert names == {"result.nc", "picture.png", "fields.pvd", "skin-0000.vtu", "notes.txt"}


@pytest.mark.parametrize(
    ("accident", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), mb.ComputationError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_an_accident_leaves_earlier_results_whole(accident, raised, tmp_path, earlier, monkeypatch):
    def fail(_result, path):
        path.write_bytes(b"half")
        raise accident

    monkeypatch.setattr(output, "write_stored", fail)
    with pytest.raises(raised):
        small_case("pocket").run(out=tmp_path, overwrite=True)
    (checkpoints,) = tmp_path.glob(".checkpoints-*")
    shutil.rmtree(checkpoints)
    assert contents(tmp_path) == earlier


def test_of_two_runs_into_one_folder_neither_is_lost(tmp_path, monkeypatch):
    def write_while_another_finishes(result, path):
        path.write_bytes(b"ours")
        (tmp_path / "result.nc").write_bytes(b"theirs")

    monkeypatch.setattr(output, "write_stored", write_while_another_finishes)
    with pytest.raises(mb.ComputationError, match="would be replaced"):
        small_case().run(out=tmp_path)
    assert {path.read_bytes() for path in tmp_path.rglob("result.nc")} == {b"ours", b"theirs"}


def test_a_run_that_fails_goes_beside_a_complete_one(tmp_path, earlier):
    failing = small_case("pocket", expander__fills=fills((0, 25), (1, 1)))
    with pytest.raises(mb.ComputationError, match=f"What was solved is in {tmp_path}/failed"):
        failing.run(out=tmp_path, overwrite=True)
    assert earlier.items() < contents(tmp_path).items()
    assert mb.open_result(tmp_path / "failed")["time"].values.tolist() == [0.5]
    small_case().run(out=tmp_path, overwrite=True)
    assert contents(tmp_path).keys() == earlier.keys()


class Killed(BaseException):
    pass


@pytest.mark.parametrize("moves", range(4))
def test_a_kill_between_two_moves_leaves_one_whole_set(moves, tmp_path, monkeypatch):
    def publish(text, names):
        with output.OutputFolder(tmp_path, ["*.txt", "last"], overwrite=True) as folder:
            for name in names:
                (folder.draft / name).write_text(text)
            folder.publish()

    def replace(path, target):
        if next(count) > moves:  # the first is of the list of moves
            raise Killed
        return path.rename(target)

    publish("old", ["a.txt", "stale.txt", "last"])
    count = itertools.count()
    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(Path, "replace", replace)
        publish("new", ["a.txt", "b.txt", "c.txt", "last"])
    assert not (tmp_path / "last").exists()
    with pytest.raises(mb.InputError, match="already holds last"):
        output.OutputFolder(tmp_path, ["*.txt", "last"], overwrite=False).__enter__()
    assert {path.name: text for path, text in contents(tmp_path).items()} == dict.fromkeys(
        ["a.txt", "b.txt", "c.txt", "last"], b"new"
    )


@pytest.mark.parametrize("kept", [0, 2000])
def test_a_damaged_checkpoint_is_made_again(kept, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(output, "write_stored", interrupt)
        small_case().run(out=tmp_path)
    (last,) = tmp_path.glob(".checkpoints-*/output-1.nc")
    last.write_bytes(last.read_bytes()[:kept])
    assert_same_result(small_case().run(out=tmp_path), small_case().run())


READS_DATA = """
from pathlib import Path
import mechanobio as mb

class Tabulated(mb.GrowthLaw):
    def growth_rate(self, elastic_stretch, growth):
        return float(Path(__file__).with_suffix(".txt").read_text()) * (elastic_stretch - 1)
"""


def test_a_checkpoint_is_not_used_once_its_laws_data_have_changed(tmp_path, monkeypatch):
    def checkpoints_after(rate):
        (tmp_path / "law.txt").write_text(rate)
        with pytest.raises(KeyboardInterrupt):
            small_case(skin__growth={"law": f"{law}:Tabulated", "threshold": 1.1}).run(out=tmp_path)
        return len(list(tmp_path.glob(".checkpoints-*")))

    def interrupt(*_):
        raise KeyboardInterrupt

    (law := tmp_path / "law.py").write_text(READS_DATA)
    monkeypatch.setattr(output, "write_stored", interrupt)
    assert list(map(checkpoints_after, ["1", "1", "2"])) == [1, 1, 2]
