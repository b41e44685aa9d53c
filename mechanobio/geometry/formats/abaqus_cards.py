"""The syntax of an Abaqus deck: keyword lines, their data lines and included files."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.cache import compiled
from mechanobio.core.reading import errors_named_after
from mechanobio.core.text import open_text
from mechanobio.geometry.formats.contents import check_file, joined

MOST_INCLUDES = 10_000

# The keywords that bear on the mesh, with the parameters of each that do.
_KEYWORDS = {
    "node": "nset input system",
    "element": "type elset input",
    "nset": "nset elset generate instance",
    "elset": "elset generate instance",
    "surface": "name type combine crop",
    "part": "name",
    "instance": "name part",
    "include": "input",
    "contactpair": "tied",
    "rigidbody": "elset",
    "tie": "tiednset",
    "displaybody": "instance",
}
UNSUPPORTED = (
    *("ngen", "nfill", "ncopy", "nmap", "elgen", "elcopy", "import", "imperfection"),
    *("modelchange", "embeddedelement", "fastener", "symmetricmodelgeneration"),
)
"""They make a mesh, or change one."""
COUPLINGS = (
    *("contact", "contactpair", "coupling", "kinematiccoupling", "distributingcoupling"),
    *("rigidbody", "mpc", "equation", "connectorsection"),
)
"""They can hold pieces together, if only by way of a reference node."""
READ = {*_KEYWORDS, "system", "assembly", "endpart", "endinstance", "endassembly"} - {*COUPLINGS}

# A comment, or a keyword line. One that ends in a comma goes on, unless data follows.
_STARRED = re.compile(
    r"\n[ \t]*\*(\*.*|(?:.*,[ \t]*\n(?=[ \t]*(?:[a-z].*=|(?:gen(?:e|er|era|erat|erate)?"
    r"|internal|unsorted|tied)[ \t]*[,\n])))*.*)",
    re.IGNORECASE,
)
_FIELD = re.compile(r'(?:"[^"]*"|[^,])+')
_STRAY = r"(?<!\S)(?![-+]?(?:%s)(?!\S))\S{1,30}"
_AS_PLAIN_NUMBERS = bytes.maketrans(b",dD", b" ee")  # Fortran writes 1.0D-3


class _Lines(NamedTuple):
    text: str
    file: str
    first: int


@dataclass
class Card:
    keyword: str
    """Like the names of its options, in lower case and without spaces."""
    options: dict[str, str]
    title: str
    data: list[_Lines] = field(default_factory=list)
    tied: bool = False
    """Whether it has been found to make nodes one."""

    def __getitem__(self, option: str) -> str:
        if not self.options.get(option):
            raise ValueError(f"{self.title} needs {option}=")
        return self.options[option]

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if str(error).startswith(self.title):
                raise
            raise ValueError(f"{self.title}: {error}") from error

    def unsupported(self, cause: str) -> ValueError:
        return ValueError(
            f"{self.title} is not supported: {cause}. Comment it out to read the mesh without it"
        )

    def rows(self) -> list[list[str]]:
        lines = (line for lines in self.data for line in lines.text.split("\n"))
        return [row for line in lines if (row := _fields(line))]

    def has_words(self) -> bool:
        return any(lines.text.encode().translate(None, b"0123456789, \t\n") for lines in self.data)

    def numbers[T: np.number](self, dtype: type[T]) -> tuple[NDArray[T], Indices]:
        """All of them, and how many each line has. A gap between commas is a zero."""
        values, counts = [np.empty(0, dtype)], []
        for lines in self.data:
            text = lines.text.encode()
            if dtype is np.float64:
                text = re.sub(rb",(?=[ \t]*,[ \t,]*[^\s,])", b",0", text)
            text = text.translate(_AS_PLAIN_NUMBERS)
            counts.append(_words_per_line(np.frombuffer(text, np.uint8)))
            try:
                with warnings.catch_warnings(action="error"):  # before 2.3, numpy only warns
                    values.append(np.fromstring(text, dtype, sep=" ")[: counts[-1].sum()])
            except (ValueError, DeprecationWarning):
                raise _stray_word(lines, whole=dtype is np.int64) from None
        return np.concatenate(values), joined(counts)


def read_cards(path: Path) -> tuple[list[Card], list[str]]:
    """And the included files that are missing, but come too late to hold any of the mesh."""
    deck = _Deck(path.parent)
    deck.read([path], "")
    return deck.cards, deck.missing


def spelt_out(word: str, known: Iterable[str]) -> str:
    """Abaqus takes any unique abbreviation, in any case and with any blanks."""
    word = "".join(word.split()).lower()
    longer = sorted({each for each in known if word and each.startswith(word)})
    if not all(each.startswith(longer[0]) for each in longer):
        raise ValueError(f"{word!r} could be short for {' or '.join(longer)}")
    return longer[0] if longer else word


@dataclass
class _Deck:
    folder: Path
    cards: list[Card] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    def read(self, chain: list[Path], file: str) -> None:
        """The last of a chain of files that include each other."""
        with open_text(chain[-1]) as opened:
            text = "\n" + opened.read()
        if "\0" in text:
            raise ValueError("it is not UTF-8 text; save it with that encoding")
        self.sizes.append(len(text))
        position, line = 0, 0
        for starred in _STARRED.finditer(text):
            self._add_data(_Lines(text[position : starred.start()], file, line))
            line += text.count("\n", position, starred.start())
            if not starred[1].startswith("*"):
                self._add_card(starred[1], f"{file} line {line + 1}".lstrip(), chain)
            line += starred[0].count("\n")
            position = starred.end()
        self._add_data(_Lines(text[position:], file, line))

    def _add_data(self, lines: _Lines) -> None:
        if self.cards and lines.text.strip():
            self.cards[-1].data.append(lines)

    def _add_card(self, text: str, place: str, chain: list[Path]) -> None:
        keyword, *settings = _FIELD.findall(text) or [""]
        pairs = (setting.partition("=") for setting in settings)
        card = Card("", {}, f"*{keyword.strip()} at {place}")
        with card.blamed():
            card.keyword = spelt_out(keyword, [*READ, *UNSUPPORTED, *COUPLINGS])
            known = _KEYWORDS.get(card.keyword, "").split()
            card.options = {spelt_out(k, known): value.strip().strip('"') for k, _, value in pairs}
        if card.keyword != "include":
            self.cards.append(card)
        if card.keyword == "include" or (
            card.keyword in ("node", "element") and "input" in card.options
        ):
            with card.blamed():
                self._include(card["input"], chain)

    def _include(self, name: str, chain: list[Path]) -> None:
        # Abaqus looks in the job's folder, and other programs beside the including file.
        name = name.replace("\\", "/")
        path = self.folder / name if (self.folder / name).exists() else chain[-1].parent / name
        if not path.exists() and any(c.keyword in ("endassembly", "step") for c in self.cards):
            self.missing.append(name)
            return
        with errors_named_after(Path(name)):
            check_file(path, sum(self.sizes))
            if any(map(path.samefile, chain)):
                raise ValueError("it includes itself")
            if len(self.sizes) > MOST_INCLUDES:
                raise ValueError(f"the limit is {MOST_INCLUDES:,} included files")
            self.read([*chain, path], name)


def _stray_word(lines: _Lines, whole: bool) -> ValueError:
    valid = r"\d+" if whole else r"(?:\d+\.?\d*|\.\d+)(?:[de][-+]?\d+)?|nan|inf"
    stray = re.search(_STRAY % valid, lines.text.replace(",", " "), re.IGNORECASE | re.ASCII)
    word, line = (stray[0], lines.text.count("\n", 0, stray.start())) if stray else ("a word", 0)
    cause = f"{word!r} is not a {'whole ' * whole}number"
    return ValueError(f"{lines.file} line {lines.first + line}: {cause}".lstrip())


def _fields(line: str) -> list[str]:
    return [word for found in _FIELD.findall(line) if (word := found.strip().replace('"', ""))]


@compiled
def _words_per_line(text: NDArray[np.uint8]) -> Indices:
    """Of the lines that have any."""
    counts = np.empty(len(text) // 2 + 1, np.int64)
    lines, words, in_word = 0, 0, False
    for byte in text:
        words += byte > 32 and not in_word
        in_word = byte > 32
        if byte == 10 and words:
            counts[lines] = words
            lines, words = lines + 1, 0
    counts[lines] = words
    return counts[: lines + (words > 0)].copy()
