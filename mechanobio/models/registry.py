"""From the name that a case gives its model to the class: ours, an installed one, or a file's."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from mechanobio.core.errors import suggest
from mechanobio.core.model import Model
from mechanobio.core.petsc import start_petsc
from mechanobio.core.plugins import describe_failure, is_reference, load_class, require_concrete
from mechanobio.core.text import plain_word

GROUP = "mechanobio.models"
BUILT_IN = {
    name: EntryPoint(name, f"{GROUP}.{target}", GROUP)
    for name, target in {
        "tissue-expansion": "expansion:Expansion",
        "tissue-growth": "growth:TissueGrowth",
        "degradation": "degradation:Degradation",
        "impedance": "impedance:Impedance",
        "tumour": "tumour:TumourModel",
        "fuzzy": "fuzzy:Fuzzy",
    }.items()
}


def installed_names() -> list[str]:
    return [*BUILT_IN, *(str(plain_word(each.name)) for each in entry_points(group=GROUP))]


def entry_point(written: object) -> EntryPoint:
    """Raises `ValueError` unless exactly one model has that name."""
    name = str(plain_word(written))
    if name in BUILT_IN:
        return BUILT_IN[name]
    found = {
        each.value: each for each in entry_points(group=GROUP) if plain_word(each.name) == name
    }
    if not found:
        hint = suggest(name, installed_names())
        own = "" if hint.endswith("?") else ', or name a class, as in "decay.py:Decay"'
        raise ValueError(f"there is no model {written!r}; {hint}{own}")
    if len(found) > 1:
        raise ValueError(f"{written!r} is both {' and '.join(found)}; uninstall one of them")
    return next(iter(found.values()))


def find_model(written: object, folder: Path) -> type[Model]:
    """A file is looked for from `folder`. Raises `ValueError`."""
    start_petsc()  # before the model's module can import DOLFINx
    model = (
        load_class(str(written), folder, Model)  # type: ignore[type-abstract]
        if is_reference(written)
        else _installed(entry_point(written))
    )
    require_concrete(model)
    return model


def _installed(entry: EntryPoint) -> type[Model]:
    try:
        model = entry.load()
    except Exception as error:
        if entry in BUILT_IN.values():
            raise
        raise ValueError(f"{entry.value} failed to load: {describe_failure(error)}") from error
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise ValueError(f"{entry.value} is not a subclass of Model")
    return model
