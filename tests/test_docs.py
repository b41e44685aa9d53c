"""The manual's code runs, and its links and keys are real."""

import re
import shutil
import typing

import pytest

from mechanobio.core.tables import Table
from mechanobio.mechanics.energies import NeoHookean
from mechanobio.mechanics.growth_laws import Hill
from mechanobio.models.degradation.implant import Implant
from mechanobio.models.degradation.model import Degradation
from mechanobio.models.degradation.settings import Kinetics
from mechanobio.models.expansion.model import Expansion
from mechanobio.models.fuzzy.model import Fuzzy
from mechanobio.models.impedance.model import Impedance
from mechanobio.models.tumour.model import TumourModel
from tests.support import EXAMPLES, ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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


def family(table):
    yield table
    for child in table.__subclasses__():
        yield from family(child)


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Table):
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from keys_of(field.annotation)
    for argument in typing.get_args(annotation):
        yield from keys_of(argument)


@pytest.mark.parametrize(
    ("page", "tables"),
    [
        ("tissue-expansion-case.md anatomy.md", [Expansion, NeoHookean, Hill]),
        ("degradation-case.md", [Degradation, *family(Implant), *family(Kinetics)]),
        ("impedance-case.md", [Impedance]),
        ("tumour.md tumour-targets.md", [TumourModel]),
        ("fuzzy.md", [Fuzzy]),
    ],
)
def test_every_key_is_in_the_reference(page, tables):
    pages = ["case-files.md", "optimisation.md", *page.split()]
    reference = "".join((ROOT / "docs" / name).read_text() for name in pages)
    words = {word for code in re.findall("`(.*?)`", reference) for word in re.findall(r"\w+", code)}
    assert {key for table in tables for key in keys_of(table)} <= words
