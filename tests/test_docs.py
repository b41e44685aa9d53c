"""The manual's code runs, and its links and keys are real."""

import re
import shutil
import subprocess

import pytest

from docs import generate
from tests.support import EXAMPLES, ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# That of one's own model has its test in tests/framework.
TUTORIALS = sorted(set(ROOT.glob("docs/tutorials/*.md")) - set(ROOT.glob("docs/tutorials/your-*")))
CODE = {page: re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL) for page in PAGES}


@pytest.mark.parametrize("page", [page for page in PAGES if CODE[page]], ids=lambda page: page.name)
def test_the_python_on_each_page_runs(page, tmp_path):
    shutil.copy(EXAMPLES / "balloon.toml", tmp_path / "case.toml")
    (tmp_path / "page.py").write_text("\n".join(CODE[page]))
    finished = python("page.py", cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr


def test_the_solver_script_runs_under_mpi():
    finished = python(EXAMPLES / "solve.py", EXAMPLES / "abaqus.toml", ranks=2)
    young, old = map(float, re.findall(r"gains (\d+) mm", finished.stdout))
    assert young > old > 0


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_the_commands_of_each_tutorial_run(page, tmp_path):
    script = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    finished = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True, timeout=240
    )
    assert finished.returncode == 0, finished.stderr
    assert list(tmp_path.glob("out/*/picture.png"))


def test_the_site_builds_with_no_broken_link(tmp_path):
    finished = python("-m", "mkdocs", "build", "--site-dir", tmp_path, cwd=ROOT)
    assert finished.returncode == 0, finished.stderr


def test_the_generated_pages_are_current():
    for path, text in generate.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run ./run docs"


@pytest.mark.parametrize(
    ("model", "pages"),
    [
        ("Every model", "case-files optimisation"),
        ("tissue-expansion", "tissue-expansion-case anatomy fibres"),
        ("tissue-growth", "tissue-growth tissue-expansion-case anatomy fibres"),
        ("degradation", "degradation-case"),
        ("impedance", "impedance-case"),
        ("tumour", "tumour tumour-targets"),
        ("fuzzy", "fuzzy"),
    ],
)
def test_every_key_is_explained(model, pages):
    reference = "".join((ROOT / "docs" / f"{name}.md").read_text() for name in pages.split())
    words = {word for code in re.findall("`(.*?)`", reference) for word in re.findall(r"\w+", code)}
    assert {key.rpartition(".")[2] for key in generate.keys_by_model()[model]} <= words
