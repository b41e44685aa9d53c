"""`./run`, with stand-ins for the programs that it calls."""

import shutil
import subprocess

import pytest

from tests.support import ROOT

PIXI = """#!/bin/sh
if [ "$1" = shell-hook ]; then echo "export ACTIVATED=$8"; else echo "pixi $*"; fi
"""


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "a checkout"
    (root / "tools").mkdir(parents=True)
    shutil.copy(ROOT / "run", root)
    for name in ("bash", "dirname", "rm", "mkdir", "cp", "printenv", "printf"):
        (root / "tools" / name).symlink_to(shutil.which(name))
    add_program(root / "pixi to install", PIXI)
    return root


def add_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def run(checkout, *arguments):
    environment = {"PATH": str(checkout / "tools")}
    return subprocess.run(
        [checkout / "run", *arguments], env=environment, capture_output=True, text=True
    )


def test_pixi_on_the_path_runs_tasks_and_arguments_pass_untouched(checkout):
    add_program(checkout / "tools" / "pixi", PIXI)
    project = f"--manifest-path {checkout}/pyproject.toml --environment default"
    assert run(checkout, "demo").stdout == f"pixi run {project} demo\n"
    assert run(checkout, "printenv", "ACTIVATED").stdout == "default\n"
    awkward = """a 'b' "c" $HOME * ;"""
    assert run(checkout, "printf", "%s", awkward).stdout == awkward


def test_checks_and_the_encoder_option_take_the_environment_with_pytorch(checkout):
    add_program(checkout / "tools" / "pixi", PIXI)
    for task in ("test", "lint"):
        assert run(checkout, task).stdout.endswith(f"--environment encoder {task}\n")
    assert run(checkout, "--encoder", "printenv", "ACTIVATED").stdout == "encoder\n"
    assert run(checkout, "--encoder").returncode == 2


@pytest.mark.parametrize("installer", ["micromamba", "mamba", "conda"])
def test_pixi_is_fetched_once_from_conda_forge(checkout, installer):
    script = f'#!/bin/sh\nmkdir -p "$5/bin" && cp "{checkout}/pixi to install" "$5/bin/pixi"\n'
    add_program(checkout / "tools" / installer, script)
    first, second = run(checkout, "test"), run(checkout, "test")
    assert f"with {installer} into {checkout}/.pixi" in first.stderr
    assert installer not in second.stderr.replace(str(checkout), "")
    assert first.stdout == second.stdout != ""


def test_pixis_own_installer_is_the_last_resort(checkout):
    installer = f'mkdir -p "$PIXI_HOME/bin"; cp "{checkout}/pixi to install" "$PIXI_HOME/bin/pixi"'
    add_program(checkout / "tools" / "curl", f"#!/bin/sh\necho '{installer}'\n")
    finished = run(checkout, "demo")
    assert "its own installer" in finished.stderr
    assert finished.stdout.startswith("pixi run")
