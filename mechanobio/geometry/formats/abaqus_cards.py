"""The syntax of an Abaqus deck: keyword lines, their data lines and included files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.cache import compiled
from mechanobio.geometry.files import errors_named_after
from mechanobio.geometry.formats.contents import check_file, joined
from mechanobio.geometry.formats.text import as_text, numbers, read_bytes

MOST_INCLUDES = 10_000

# A comment, or a keyword line. One that ends in a comma goes on, unless data follows.
_STARRED = re.compile(rb"\n[ \t]*\*(\*.*|(?:.*,[ \t]*\n(?=[ \t]*[A-Za-z](?:.*=|(?i:enerate))))*.*)")
_FIELD = re.compile(r'(?:"[^"]*"|[^,])+')
_AS_PLAIN_NUMBERS = bytes.maketrans(b",dD", b" ee")  # Fortran writes 1.0D-3


class _Lines(NamedTuple):
    text: bytes
    file: str
    first: int


@dataclass
class Card:
    keyword: str
    """Like the names of its options, in lower case and without spaces."""
    options: dict[str, str]
    title: str
    data: list[_Lines] = field(default_factory=list)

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

    def rows(self) -> list[list[str]]:
        lines = (line for lines in self.data for line in as_text(lines.text).split("\n"))
        return [row for line in lines if (row := _fields(line))]

    def has_words(self) -> bool:
        return any(lines.text.translate(None, b"0123456789, \t\n") for lines in self.data)

    def numbers[T: np.number](self, dtype: type[T]) -> tuple[NDArray[T], Indices]:
        """All of them, and how many each line has. A gap between commas is a zero."""
        values, counts = [np.empty(0, dtype)], []
        for text, file, first in self.data:
            if dtype is np.float64:
                text = re.sub(rb",(?=[ \t]*,[ \t,]*[^\s,])", b",0", text)
            text = text.translate(_AS_PLAIN_NUMBERS)
            try:
                values.append(numbers(text, dtype, first))
            except ValueError as error:
                raise ValueError(f"{file} {error}".lstrip()) from error
            counts.append(_words_per_line(np.frombuffer(text, np.uint8)))
        return np.concatenate(values), joined(counts)


def read_cards(path: Path) -> list[Card]:
    deck = _Deck(path.parent)
    deck.read([path], "")
    return deck.cards


@dataclass
class _Deck:
    folder: Path
    cards: list[Card] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)

    def read(self, chain: list[Path], file: str) -> None:
        """The last of a chain of files that include each other."""
        text = b"\n" + read_bytes(chain[-1])
        self.sizes.append(len(text))
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n")
        position, line = 0, 0
        for starred in _STARRED.finditer(text):
            self._add_data(_Lines(text[position : starred.start()], file, line))
            line += text.count(b"\n", position, starred.start())
            if not starred[1].startswith(b"*"):
                self._add_card(as_text(starred[1]), f"{file} line {line + 1}".lstrip(), chain)
            line += starred[0].count(b"\n")
            position = starred.end()
        self._add_data(_Lines(text[position:], file, line))

    def _add_data(self, lines: _Lines) -> None:
        if self.cards and lines.text.strip():
            self.cards[-1].data.append(lines)

    def _add_card(self, text: str, place: str, chain: list[Path]) -> None:
        keyword, *settings = _FIELD.findall(text) or [""]
        pairs = (setting.partition("=") for setting in settings)
        options = {_plain(name): value.strip().strip('"') for name, _, value in pairs}
        card = Card(_plain(keyword), options, f"*{keyword.strip()} at {place}")
        if card.keyword != "include":
            self.cards.append(card)
        if card.keyword == "include" or (
            card.keyword in ("node", "element") and "input" in options
        ):
            with card.blamed():
                self._include(card["input"], chain)

    def _include(self, name: str, chain: list[Path]) -> None:
        # Abaqus looks in the job's folder, and other programs beside the including file.
        name = name.replace("\\", "/")
        path = self.folder / name if (self.folder / name).exists() else chain[-1].parent / name
        with errors_named_after(Path(name)):
            check_file(path, sum(self.sizes))
            if any(map(path.samefile, chain)):
                raise ValueError("it includes itself")
            if len(self.sizes) > MOST_INCLUDES:
                raise ValueError(f"the limit is {MOST_INCLUDES:,} included files")
            self.read([*chain, path], name)


def _plain(word: str) -> str:
    return "".join(word.split()).lower()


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
