"""Dotted keys, such as `expander.fills[0].to`, and the values that they name in a case."""

import re
from typing import Any

type Key = tuple[str | int, ...]


def parse_key(text: str) -> Key:
    """The parts of a dotted key. A list's entry is `fills[0]` or `fills.0`.

    A part in quotes may have dots of its own, as in `uncertain."skin.thickness"`.
    """
    parts: list[str] = []
    for index, piece in enumerate(re.split(r"""(?:^|\.)["']([^"']*)["']""", text.strip())):
        if index % 2:
            parts.append(piece)
        elif piece or not text.strip():
            dotted = re.sub(r"\[(\d+)\]", r".\1", piece)
            parts += (dotted.removeprefix(".") if index else dotted).split(".")
    return tuple(parts)


def format_key(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)[1:]


def replaced(data: Any, key: Key, value: object) -> Any:
    """A copy of nested tables and lists with one value set, or removed if it is None."""
    if not key:
        return value
    part, rest = str(key[0]), key[1:]
    if isinstance(data, dict):
        # A shell takes the quotes off a name that has dots of its own.
        for name in data:
            if part not in data and (own := parse_key(name)) == key[: len(own)]:
                part, rest = name, key[len(own) :]
        copy = {**data, part: replaced(data.get(part, {}), rest, value)}
        return {name: entry for name, entry in copy.items() if entry is not None}
    if not isinstance(data, list):
        raise LookupError(f"{data!r} is a single value, with no {part!r} in it")
    if not part.isdecimal() or int(part) >= len(data):
        raise LookupError(f"no entry {part!r} in a list of {len(data)}, which counts from 0")
    entries = list(data)
    entries[int(part)] = replaced(data[int(part)], rest, value)
    return [entry for entry in entries if entry is not None]
