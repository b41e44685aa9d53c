"""The columns of a cell table, by the headings of ImageJ, QuPath, inForm, HALO and CellProfiler."""

import re
from collections.abc import Sequence

from mechanobio.core.errors import suggest
from mechanobio.models.tumour.target.questions import Questions

PIXELS = "px"
_UNITS = {
    PIXELS: r"px|pix|pixels?",
    "um": r"um|microns?|micromet(er|re)s?",
    "mm": r"mm|millimet(er|re)s?",
    "nm": r"nm",
    "cm": r"cm",
}
_PLACE = r"(cell|centroid|center|centre|position|pos|location|coord|coordinate|global)"
_COORDINATES = (rf"({_PLACE} ?)*@( ?{_PLACE})*", "@m", "@ ?(min|max)")
PHENOTYPES = r"(cell )?(phenotypes?|class(ification| name)?|types?)|celltype|counter|ch|channel"
MARKERS = r"phenotype (?!confidence|score|prob|id$)(.+)|(.+) positive classification"
FIELDS = (
    r"(image|sample|slide|field|file|core|tma core|well|scene|patient|subject|specimen|animal)"
    r" ?(name|id|number|location|tag)?"
    r"|annotation id|roi (id|name)|fov|slice|frame|t pos|time|timepoint|day"
)
PDL1 = r"(?=.*\b(pd ?l ?1|cd274)\b)(?!.*\b(min|max|std|sd|variance|total|sum|range|phenotype)\b).*"
WHOLE_CELL = r"(?=.*\bcell\b.*\b(mean|intensity)\b).*"


def words_of(heading: str) -> str:
    """In lower case, without punctuation, and with µm as um."""
    heading = re.sub(r"(Â?[µμ\N{GREEK CAPITAL LETTER MU}]|\\xb5)[mM]", " um", heading)
    heading = heading.partition("(Normalized")[0]  # inForm's "Total Weighting" is not a total
    return re.sub(r"[\W_]+", " ", heading).strip().casefold()


def name_and_unit(heading: str) -> tuple[str, str | None]:
    words = words_of(heading)
    for unit, spellings in _UNITS.items():
        if match := re.fullmatch(rf"(.*?) (in |square )?({spellings})", words):
            return match[1], unit
    return words, None


def matching(headings: Sequence[str], pattern: str) -> list[int]:
    return [at for at, heading in enumerate(headings) if re.fullmatch(pattern, words_of(heading))]


def named(headings: Sequence[str], name: str, key: str) -> int:
    exact = [at for at, heading in enumerate(headings) if heading == name]
    found = exact or matching(headings, re.escape(words_of(name)))
    if len(found) > 1:
        raise ValueError(f"target.{key}: more than one column is {name!r}")
    if not found:
        raise ValueError(f"target.{key}: there is no column {name!r}; {suggest(name, headings)}")
    return found[0]


def coordinates(headings: Sequence[str], axis: str) -> list[int]:
    """The best columns: in a length before pixels, and a centroid before the two sides of a box."""
    ranks = {
        at: (unit in (None, PIXELS), order)
        for at, (name, unit) in enumerate(map(name_and_unit, headings))
        for order, pattern in enumerate(_COORDINATES)
        if re.fullmatch(pattern.replace("@", axis), name)
    }
    return [at for at, rank in ranks.items() if rank == min(ranks.values())]


def of_axis(
    headings: Sequence[str], axis: str, name: str | None, questions: Questions
) -> list[int]:
    """The columns whose mean is that coordinate."""
    found = [named(headings, name, f"{axis}_column")] if name else coordinates(headings, axis)
    sides = [name_and_unit(headings[at])[0][-3:] for at in found]
    if not name and sides != ["min", "max"] and (len(found) != 1 or sides[0] in ("min", "max")):
        options = ", ".join(headings[at] for at in found or range(min(len(headings), 30)))
        questions.ask(
            f"which column is {axis} is not clear, of {options}", **{f"{axis}_column": "?"}
        )
    return found


def stated_unit(headings: Sequence[str], column: int) -> str | None:
    name, unit = name_and_unit(headings[column])
    if not unit and re.fullmatch("cell . position", name):  # inForm states it for cells' areas
        return next((u for size, u in map(name_and_unit, headings) if u and "area" in size), None)
    return unit
