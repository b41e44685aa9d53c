"""Which of the model's cell types a phenotype's or a stain's name stands for."""

import re
from collections.abc import Iterable, Mapping, Sequence

from mechanobio.models.tumour.cells import CellType

_MEANINGS = {
    meaning: re.compile(pattern)
    for meaning, pattern in {
        "tumour": r"tumou?rs?|cancer|carcinoma|malignant|neoplastic|melanoma"
        r"|(pan)?(ck|cytokeratin|keratin)|epcam|sox10",
        "cd8": r"cd8[ab]?|ctls?",
        "t": r"t|tcells?",
        "cd3": r"cd3e?",
        "spent": r"exhausted|suppressed",
        "pd1": r"pd1|pdcd1|cd279",
        "dead": r"dead|apoptotic|necrotic|pi|propidium|casp(ase)?\d*|cc3|tunel|sytox",
        "pdl1": r"pdl1|cd274",
        "other": r"foxp3|cd(4|11[bc]|14|19|20|31|56|68|163|206)|a?sma|tregs?|macrophages?"
        r"|stromal?|fibroblasts?|ignore",
        "filler": r"cells?|live|living|viable|active|activated|cytotoxic|effector|lymphocytes?"
        r"|cleaved|iodide|positive|negative|dapi|nuclei|mask|of|and",
    }.items()
}
_DYE = re.compile(
    r"[-\s]*\b(opal|alexa( ?fluor)?|af|atto|cy|fitc|tritc|apc|pe|[egmry]{1,2}fp|mcherry)"
    r" ?[\d.]*\b|\.(ome\.)?(tiff?|png|jpe?g|czi|nd2|lif)\b"
)
_SPELLINGS = (
    (r"[\N{MINUS SIGN}\N{EN DASH}⁻]", "-"),
    (r"\bpd[- ]?(l?)[- ]?1", r"pd\g<1>1"),
    (r"\bt-cell", "t cell"),
    (r"\bpan[- ](?=c|k)", "pan"),
    (r"\b(casp(?:ase)?)[- ]?3(?:/7)?", r"\1"),
    (r"(?<=\w)[- ]?(pos(itive)?|high|hi)\b", "+"),
    (r"(?<=\w)[- ]?(neg(ative)?|low?|dim)\b", "- "),
    (r"\b(?:non|not|no)[- ]?(\w+)", r"\1- "),
    (r"-(?=(t|tcells?|cells?|tumou?r)\b(?![-+]))", " "),  # hyphens, and not minus signs
    (r"(?<=\w) ?\(([-+])\)|(?<=\w) ([-+])$", r"\1\2"),
)
_LISTED = 20


def listing(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(name[:80] for name in names[:_LISTED]) + more


def markers(name: str) -> tuple[set[str], set[str]]:
    """The meanings that a name affirms, and those that it denies."""
    name = _DYE.sub(" ", name[:200].casefold().replace("_", " "))
    name = re.sub(r"\b(ck|panck|cd\d+|pi)\s*:\s*(?=negative)", r"\1 ", name)
    for pattern, spelling in _SPELLINGS:
        name = re.sub(pattern, spelling, name)
    affirmed: set[str] = set()
    denied: set[str] = set()
    for part in name.split(":"):  # QuPath's composite classes
        found: set[str] = set()
        for word, sign in re.findall(r"([^\W_]+)([-+]?)", part):
            known = (meaning for meaning, words in _MEANINGS.items() if words.fullmatch(word))
            meaning = next(known, "filler" if sign or not word.isalpha() else "unknown")
            (denied if sign == "-" else found).add(meaning)
        # A word of its own can change what a part means, as in "tumour vessel".
        if "unknown" in found and found - {"unknown", "filler", "pdl1"}:
            found.add("other")
        affirmed |= found
    return affirmed - {"unknown", "filler"}, denied


def conventional_types(names: Sequence[str]) -> list[CellType | None]:
    """None for a name that is another kind of cell, or could be more than one."""
    parsed = [markers(name) for name in names]
    # Where CD8 was stained, a cell that is only CD3+ is some other T cell.
    t_markers = {"cd8", "t"} if any("cd8" in yes for yes, _ in parsed) else {"t", "cd3"}
    return [_type_of(affirmed, denied, t_markers) for affirmed, denied in parsed]


def _type_of(affirmed: set[str], denied: set[str], t_markers: set[str]) -> CellType | None:
    if "other" in affirmed:
        return None
    if affirmed & {"cd8", "t", "cd3", "spent"}:
        if affirmed & {"tumour", "dead"} or "cd8" in denied or not affirmed & {*t_markers, "spent"}:
            return None
        return "suppressed_t" if affirmed & {"spent", "pd1"} else "active_t"
    if "dead" in affirmed:
        return "dead_tumour" if "tumour" in affirmed or "tumour" not in denied else None
    return "tumour" if "tumour" in affirmed else None


def assigned_types(names: Sequence[str], given: Mapping[str, str]) -> list[str | None]:
    """`given` overrides convention, for whole names or for parts of composite ones."""
    chosen = {_squeezed(name): kind for name, kind in given.items()}
    parts = [[_squeezed(name), *map(_squeezed, name.split(":"))] for name in names]
    present = {part for options in parts for part in options}
    for name in given:
        if _squeezed(name) not in present:
            raise ValueError(
                f"target.phenotypes: no cell is {name!r}; the phenotypes are {listing(names)}"
            )
    kinds = [
        next((chosen[part] for part in (whole, *reversed(others)) if part in chosen), usual)
        for (whole, *others), usual in zip(parts, conventional_types(names), strict=True)
    ]
    return [None if kind == "ignore" else kind for kind in kinds]


def _squeezed(name: str) -> str:
    return "".join(name.casefold().split())
