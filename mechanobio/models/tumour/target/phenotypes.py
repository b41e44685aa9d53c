"""Which of the model's cell types a phenotype's or a stain's name clearly stands for."""

import re
from collections.abc import Mapping, Sequence

from mechanobio.core.text import listing
from mechanobio.models.tumour.target.questions import UNKNOWN

IGNORE = "ignore"

_MEANINGS = {
    "tumour": r"tumou?rs?|cancer|carcinoma|malignant|neoplastic|melanoma"
    r"|(pan)?(ck|cytokeratin|keratin)|epcam|sox10",
    "cd8": r"cd8[ab]?|ctls?",
    "t": r"t|tcells?",
    "cd3": r"cd3e?",
    "spent": r"exhausted|suppressed",
    "pd1": r"pd1|pdcd1|cd279",
    "dead": r"dead|apoptotic|necrotic|pi|propidium|casp(ase)?\d*|cc3|tunel|sytox",
    "pdl1": r"pdl1|cd274",
    "other": r"foxp3|cd(4|11[bc]|14|19|20|31|56|68|163|206)|a?sma|tregs?|regulatory|macrophages?"
    r"|stromal?|fibroblasts?|ignore|others?|unclassified",
    "filler": r"cells?|live|living|viable|active|activated|cytotoxic|effector|lymphocytes?"
    r"|cleaved|iodide|positive|negative|dapi|hoechst|nuclei|mask|of|and|\d+",
}
_DYES = r"opal|alexa( ?fluor)?|af|atto|cy|fitc|tritc|apc|pe|[egmry]{1,2}fp|mcherry"
_TISSUE = re.compile(r"(?i)\b(tumou?r|stroma)\b(?![-+])")  # as in QuPath's "Stroma: CD8"
_SPELLINGS = (
    (rf"[-\s]*\(?\b({_DYES}) ?[\d.]*\b\)?", ""),
    (r"[\N{MINUS SIGN}\N{EN DASH}⁻]", "-"),
    (r"\b(ck|panck|cd\d+|pi)\s*:\s*(?=negative)", r"\1 "),
    (r"\bpd[- ]?(l?)[- ]?1", r"pd\g<1>1"),
    (r"\b(pan|casp(?:ase)?)[- ]?(?:(?=c|k)|3(?:/7)?)", r"\1"),
    (r"(?<=\w)[- ]?(pos(itive)?|high|hi)\b", "+"),
    (r"(?<=\w)[- ]?(neg(ative)?|low?|dim)\b", "- "),
    (r"\b(?:non|not|no)[- ]?(\w+)", r"\1- "),
    (r"-(?=(t|tcells?|cells?|tumou?r)\b(?![+]|-(?!cell)))", " "),  # hyphens, and not minus signs
    (r"(?<=\w) ?\(([-+])\)|(?<=\w) ([-+])$", r"\1\2"),
)


def markers(name: str) -> tuple[set[str], set[str]]:
    """The meanings that a name affirms, and those that it denies."""
    name = name[:200].casefold().replace("_", " ")
    for pattern, spelling in _SPELLINGS:
        name = re.sub(pattern, spelling, name)
    affirmed: set[str] = set()
    denied: set[str] = set()
    for word, sign in re.findall(r"([^\W_]+)([-+]?)", name):
        known = (meaning for meaning, words in _MEANINGS.items() if re.fullmatch(words, word))
        (denied if sign == "-" else affirmed).add(next(known, "filler" if sign else UNKNOWN))
    return affirmed - {"filler"}, denied - {"filler"}


def conventional_types(names: Sequence[str]) -> list[str]:
    """Each is a cell type, `IGNORE` for another kind of cell, or `UNKNOWN`."""
    parsed = [markers(name) for name in names]
    # Where CD8 was stained, a cell that is only CD3+ is some other T cell.
    t_markers = {"cd8", "t"} if any("cd8" in yes for yes, _ in parsed) else {"t", "cd3"}
    return [
        UNKNOWN
        if _TISSUE.search(name) and yes & {"cd8", "t", "cd3"}
        else _type_of(yes, no, t_markers)
        for name, (yes, no) in zip(names, parsed, strict=True)
    ]


def _type_of(affirmed: set[str], denied: set[str], t_markers: set[str]) -> str:
    if "other" in affirmed:
        return IGNORE
    if UNKNOWN in affirmed:  # a word can change what the others mean, as in "tumour vessel"
        return UNKNOWN
    if affirmed & {"cd8", "t", "cd3", "spent"}:
        if affirmed & {"tumour", "dead"} or "cd8" in denied or not affirmed & {*t_markers, "spent"}:
            return IGNORE
        return "suppressed_t" if affirmed & {"spent", "pd1"} else "active_t"
    if "dead" in affirmed and ("tumour" in affirmed or "tumour" not in denied):
        return "dead_tumour"
    return (
        "tumour"
        if "tumour" in affirmed
        else IGNORE
        if denied - {"pdl1", "pd1", "dead"}
        else UNKNOWN
    )


def assigned_types(names: Sequence[str], given: Mapping[str, str]) -> list[str]:
    """`given` overrides convention, for whole names or for parts of composite ones."""
    chosen = {_squeezed(name): kind for name, kind in given.items()}
    parts = [[_squeezed(name), *map(_squeezed, name.split(":")[::-1])] for name in names]
    present = {part for options in parts for part in options}
    if absent := [name for name in given if _squeezed(name) not in present]:
        raise ValueError(f"target.phenotypes: no cell is {absent[0]!r}; they are {listing(names)}")
    return [
        next((chosen[part] for part in options if part in chosen), usual)
        for options, usual in zip(parts, conventional_types(names), strict=True)
    ]


def _squeezed(name: str) -> str:
    return "".join(name.casefold().split())
