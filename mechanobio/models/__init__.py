"""The models, by the names that case files give them."""

from importlib import resources

from mechanobio.core.errors import InputError, suggest
from mechanobio.core.text import plain_word

# Each package has a `MODEL`, its subclass of `core.model.Model`, and a `template.toml`.
PACKAGES = {
    "tissue-expansion": "expansion",
    "tissue-growth": "growth",
    "degradation": "degradation",
    "impedance": "impedance",
    "tumour": "tumour",
    "fuzzy": "fuzzy",
}


def template(model: str) -> str:
    """A commented case that runs."""
    name = str(plain_word(model))
    if name not in PACKAGES:
        raise InputError(f"there is no model {model!r}; {suggest(name, PACKAGES)}")
    file = resources.files(__name__) / PACKAGES[name] / "template.toml"
    return file.read_text(encoding="utf-8")
