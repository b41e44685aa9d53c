import os
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")  # tests run side by side on few cores

SHARED = Path(__file__).parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--require-shared", action="store_true", help="fail without ../shared")


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        outcome = pytest.fail if item.config.getoption("--require-shared") else pytest.skip
        outcome(f"the reference data in {SHARED} is absent")


@pytest.fixture
def shared():
    return SHARED
