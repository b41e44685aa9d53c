"""What a heading says: a name, a unit, and perhaps a specimen."""

import re
import string
from functools import lru_cache
from typing import NamedTuple

from mechanobio.core.units import Unit, is_unit

_UNIT = re.compile(r"\s*(?:[(\[]\s*(.*?)\s*[)\]](?!.*[)\]])|(?:\bin )?(?:(?:vol|wt)\.? ?)?(%))")
SPECIMENS = "specimen sample replicate rep animal subject patient mouse rat pig well disc implant"
_SPECIMEN = re.compile(  # but not an axis, a count or a quartile
    r"[a-mo-w]|[a-pr-z]?[ _#-]?\d{1,4}[a-z]?"
    rf"|({SPECIMENS.replace(' ', '|')})[ _#-]*(\d+|[a-z]\d*)",
    re.IGNORECASE,
)
_TIME_UNIT = re.compile(r"(minute|hour|day|week|month|year)s?", re.IGNORECASE)
# In capitals M is milli, but for the megapascal. The other symbols become lower case.
_WITH_CAPITALS = "L mL uL V mV uV A mA uA N kN Pa kPa MPa GPa Hz kHz MHz mmHg cmH2O S MN MOHM"
_RECASED = {symbol.upper(): symbol for symbol in _WITH_CAPITALS.split()}


class Column(NamedTuple):
    at: int
    unit: str
    rest: str
    """What else the heading has after the name."""


def columns_of(name: str, headings: list[str], replicates: bool = False) -> list[Column]:
    """Those with this name, whatever its case and punctuation, and with or without a unit."""
    found = [Column(at, *tail) for at, each in enumerate(headings) if (tail := after(name, each))]
    plain = [each for each in found if not each.rest]
    labelled = [each for each in found if replicates and _SPECIMEN.fullmatch(each.rest)]
    if len({each.rest for each in labelled}) > 1 or any(each.rest.isdecimal() for each in labelled):
        return sorted(plain + labelled)
    means = [each for each in found if each.rest.lower() in ("mean", "average", "avg")]
    return (
        plain
        or means
        or [
            Column(at, rest, "") for at, unit, rest in found if not unit and is_unit(_recased(rest))
        ]
    )


@lru_cache(maxsize=4096)
def after(name: str, heading: str) -> tuple[str, str] | None:
    """The unit in brackets, and the other words. None if the heading does not start so."""
    if name == "time" and _TIME_UNIT.fullmatch(heading.strip()):
        return heading.strip(), ""
    words = map(re.escape, re.findall(r"[^\W_]+", name) or [name])
    ending = f"(?:{re.escape(name[len(name.rstrip(string.punctuation)) :])})?"  # as in c(Mg)
    start = re.match(
        r"[\W_]*" + r"[\W_]+".join(words) + ending + r"(?![^\W_])", heading[:200], re.I
    )
    if not start:
        return None
    unit = _UNIT.search(tail := heading[start.end() : 200])
    rest = re.sub(r"^[\s_.,:/-]*(in )?|[\s_.:*]+$", "", _UNIT.sub(" ", tail, count=1))
    return (unit[1] or unit[2] or "" if unit else ""), rest


def factor(written: str, unit: str) -> float:
    """From a heading's unit to the model's. Raises `ValueError`."""
    if written.replace(" ", "") in ("", "-", unit.replace(" ", "") or "1"):
        return 1.0
    try:
        return Unit(unit).convert(f"1 {_recased(written)}")
    except ValueError as error:
        if written.casefold() == unit.casefold():
            return 1.0
        hint = "; save the file as UTF-8" if "\\x" in written else ""
        raise ValueError(f"{error}{hint or (unit and f"; the model's is {unit}")}") from None


def _recased(unit: str) -> str:
    """Case tells symbols apart, as mPa from MPa, unless all is in capitals or is a word."""
    if unit.isupper() or _TIME_UNIT.fullmatch(unit) or unit == "Percent":
        return re.sub(
            r"(CMH2O|[^\W\d]+)", lambda word: _RECASED.get(word[0], word[0].lower()), unit
        )
    return unit
