"""Checks that every model gets: of what its class declares, and of its study against that."""

from collections.abc import Iterator

from mechanobio.core.errors import suggest
from mechanobio.core.model import Model
from mechanobio.core.tables import Fault


def faults_of_declarations(model: Model) -> Iterator[Fault]:
    name, outputs = type(model).__name__, getattr(model, "outputs", None)
    if not _are_names(outputs):
        yield ("model",), f'{name}.outputs should name its results, as in ("amount",)'
    elif unknown := sorted(model.bounds.keys() - set(model.outputs)):
        yield ("model",), f"{name}.bounds has {unknown[0]!r}, which is not among its outputs"
    if not _are_names(levels := model.level_names()):
        yield ("model",), f"{name}.level_names should list distinct names, not {levels!r:.60}"


def faults_of_studies(model: Model, has_callback: bool) -> Iterator[Fault]:
    """A callback's outputs are known only once it has run."""
    yield from model.study.unknown_levels(model.level_names())
    yield from model.study.beyond_a_surrogate(len(model.uncertain), model.is_stochastic)
    if has_callback:
        return
    for index, name in enumerate(model.study.outputs):
        if name not in model.outputs:
            cause = f"{name!r} is not an output; {suggest(name, model.outputs)}"
            yield ("study", "outputs", index), cause
    if goal := model.optimise:
        known = [*model.outputs, *goal.vary]
        for key, quantity in goal.quantities().items():
            if quantity.of not in known:
                cause = f"{quantity.of!r} is neither an output nor varied"
                yield ("optimise", *key), f"{cause}; {suggest(quantity.of, known)}"


def _are_names(names: object) -> bool:
    are_texts = isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)
    return are_texts and 0 < len(set(names)) == len(names)  # type: ignore[call-overload, arg-type]
