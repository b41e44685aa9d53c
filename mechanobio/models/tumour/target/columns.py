"""What the columns of a cell table mean, by the headings of ImageJ, QuPath, inForm and people."""

import re
from dataclasses import dataclass

from mechanobio.core.errors import closest
from mechanobio.models.tumour.target.export import LargeTable
from mechanobio.models.tumour.target.phenotypes import conventional_types, listing
from mechanobio.models.tumour.target.settings import Target

PIXELS = "px"
_UNITS = {
    PIXELS: r"px|pix|pixels?",
    "um": r"um|microns?|micromet(er|re)s?",
    "mm": r"mm|millimet(er|re)s?",
    "nm": r"nm",
    "cm": r"cm",
    "inch": r"inch(es)?",
}
_PLACE = r"(cell|nucleus|centroid|center|centre|position|pos|location|coord|coordinate|global)"
_COORDINATES = (rf"({_PLACE} ?)*@( ?{_PLACE})*", "@m")
_PHENOTYPES = (
    r"(cell )?phenotypes?",
    r"classification|(cell )?class( name)?",
    r"cell ?types?",
    r"type|counter",
    r"ch|channel",
)
_FIELDS = re.compile(
    r"(image|sample|slide|field|file|core|tma core|well|scene) ?(name|id|number)?"
    r"|annotation id|roi( id| name)?|fov|slice|frame|t pos|time|timepoint|day"
)
_REGIONS = re.compile(r".*(tissue|region|parent|compartment|category|path|annotation).*")
_PDL1 = re.compile(r"\b(pd ?l ?1|cd274)")
_NOT_A_LEVEL = re.compile(
    r"\b(min|max|std|sd|stddev|variance|total|sum|range|phenotype|confidence|distance)\b"
)
_COMPARTMENTS = ("cell", "membrane", "cytoplasm", "", "nucleus")


def words_of(heading: str) -> str:
    """In lower case, without punctuation, and with µm as um however it was mangled."""
    heading = re.sub(r"(Â?[µμ\N{GREEK CAPITAL LETTER MU}]|¬µ|[\ufffd?]+)[mM]", " um", heading)
    return re.sub(r"[\W_]+", " ", heading).strip().casefold()


def name_and_unit(heading: str) -> tuple[str, str | None]:
    words = words_of(heading)
    for unit, spellings in _UNITS.items():
        if match := re.fullmatch(rf"(.*?) (in |square )?({spellings})", words):
            return match[1], unit
    return words, None


def has_coordinates(headings: list[str], target: Target) -> bool:
    given = {words_of(name) for name in (target.x_column, target.y_column) if name}
    named = given & set(map(words_of, headings))
    return bool(named) or all(_candidates(headings, axis) for axis in "xy")


@dataclass(frozen=True)
class ColumnRoles:
    """Indices of columns."""

    x: int
    y: int
    phenotypes: list[int]
    """Those that could give it, the likeliest first."""
    markers: list[int]
    """inForm's, which each give a part of the phenotype."""
    label: int | None
    """ImageJ's, which has the image's title, and can have a channel's name."""
    fields: list[int]
    pdl1: int | None

    @classmethod
    def of(cls, export: LargeTable, target: Target, with_pdl1: bool) -> "ColumnRoles":
        headings = export.headings
        names = list(map(words_of, headings))
        x, y = (_coordinate(headings, axis, target) for axis in "xy")

        def matching(pattern: str | re.Pattern[str]) -> list[int]:
            return [column for column, name in enumerate(names) if re.fullmatch(pattern, name)]

        fields = _given(headings, target, "field_column") or matching(_FIELDS)
        if "centroid x" in names[x] and not target.field_column:  # QuPath's ROI is a kind of shape
            fields = [column for column in fields if headings[column] != "ROI"]
        label, markers = next(iter(matching("label")), None), []
        if not (phenotypes := _given(headings, target, "phenotype_column")):
            markers = matching(r"phenotype (?!confidence|score|prob|id$).+")
            phenotypes = [column for pattern in _PHENOTYPES for column in matching(pattern)]
            taken = {x, y, label, *fields, *markers, *phenotypes, *matching(_REGIONS)}
            phenotypes += [
                column
                for column in range(len(names))
                if column not in taken and _names_cells(export.first_values(column))
            ]
        pdl1 = (_given(headings, target, "pdl1_column") or _pdl1_levels(export)) * with_pdl1
        fields = [column for column in fields if column not in phenotypes]
        return cls(x, y, phenotypes, markers, label, fields, next(iter(pdl1), None))


def _given(headings: list[str], target: Target, key: str) -> list[int]:
    name = getattr(target, key)
    if name is None:
        return []
    exact = [column for column, heading in enumerate(headings) if heading == name]
    alike = [column for column, other in enumerate(headings) if words_of(other) == words_of(name)]
    if len(exact or alike) > 1:
        raise ValueError(f"target.{key}: more than one column is {name!r}")
    if not alike:
        near = closest(name, map(str.lower, headings))
        hint = f"did you mean {near!r}?" if near else f"the columns are {listing(headings)}"
        raise ValueError(f"target.{key}: there is no column {name!r}; {hint}")
    return exact or alike


def _candidates(headings: list[str], axis: str) -> list[int]:
    """The columns that are equally the best for a coordinate: in a length, and a centroid."""
    ranks = {
        column: (unit in (None, PIXELS), order, "nucleus" in name)
        for column, (name, unit) in enumerate(map(name_and_unit, headings))
        for order, pattern in enumerate(_COORDINATES)
        if re.fullmatch(pattern.replace("@", axis), name)
    }
    return [column for column, rank in ranks.items() if rank == min(ranks.values())]


def _coordinate(headings: list[str], axis: str, target: Target) -> int:
    found = _given(headings, target, f"{axis}_column") or _candidates(headings, axis)
    if not found:
        raise ValueError(
            f"no column gives the cells' {axis} coordinates; export their centroids, or set "
            f"target.x_column and target.y_column. "
            f"The columns are {listing(filter(None, headings))}"
        )
    if len(found) > 1:
        raise ValueError(
            f"more than one column could be {axis} ({listing(headings[at] for at in found)}); "
            f"set target.{axis}_column"
        )
    return found[0]


def _names_cells(values: list[str]) -> bool:
    distinct = set(values)
    return len(distinct) <= 100 and any(conventional_types(list(distinct)))


def _pdl1_levels(export: LargeTable) -> list[int]:
    """The mean over the whole cell comes first."""
    ranks = {}
    for column, heading in enumerate(export.headings):
        name = words_of(re.sub(r"\(Normalized.*", "", heading))
        numeric = all(re.match(r"[-+.,]*\d", cell) for cell in export.first_values(column)[:1])
        if _PDL1.search(words_of(heading)) and not _NOT_A_LEVEL.search(name) and numeric:
            part = next((part for part in _COMPARTMENTS if part in name.split()), "")
            ranks[column] = ("mean" not in name, _COMPARTMENTS.index(part))
    return sorted(ranks, key=ranks.__getitem__)
