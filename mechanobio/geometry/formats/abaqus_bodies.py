"""The parts and instances of an Abaqus deck, and the choice among them."""

from dataclasses import dataclass, field

from mechanobio.core.errors import suggest
from mechanobio.geometry.formats.abaqus_cards import UNSUPPORTED, Card
from mechanobio.geometry.formats.abaqus_mesh import kind_of
from mechanobio.geometry.formats.contents import Kind


@dataclass(eq=False)
class Instance:
    """An instance, a part that has none, or all that is outside them. Each has its own labels."""

    name: str
    part: str
    cards: list[Card] = field(default_factory=list)
    instance: Card | None = None

    def having(self, *keywords: str) -> list[Card]:
        return [card for card in self.cards if card.keyword in keywords]

    def solid_kinds(self) -> set[Kind | None]:
        """An unknown element may be a solid."""
        kinds = map(kind_of, self.having("element"))
        return {kind for kind in kinds if kind is None or kind.dimension == 3}

    def check_supported(self) -> None:
        for card in self.cards:
            if card.keyword in UNSUPPORTED:
                raise card.unsupported("it makes nodes or elements, or changes them")
            if card.keyword == "element" and kind_of(card) is None:
                raise ValueError(f"{card.title}: the element {card['type']} is not supported")

    def __str__(self) -> str:
        return self.name if self.name == self.part else f"{self.name} (of {self.part})"


class Deck:
    def __init__(self, cards: list[Card]) -> None:
        self.root = Instance("assembly", "assembly")
        self.parts: dict[str, Instance] = {}
        self.instances: dict[str, Instance] = {}
        body, opened = self.root, []
        for card in cards:
            if card.keyword in ("part", "instance", "assembly"):
                if body is not self.root:
                    break
                opened.append(card)
                body = self.root if card.keyword == "assembly" else self._begin(card)
            elif opened and card.keyword == f"end{opened[-1].keyword}":
                opened.pop()
                body = self.root
            else:
                body.cards.append(card)
        if opened:
            ending = f"*End {opened[-1].keyword.title()}"
            raise ValueError(f"it is cut short: {opened[-1].title} has no {ending}")

    @property
    def placed(self) -> list[Instance]:
        return [*(self.instances or self.parts).values(), self.root]

    def choose(self, part: str | None) -> list[Instance]:
        """The solids to read. Parts that an assembly does not use are read only by name."""
        shown = {card["instance"].casefold() for card in self.root.having("displaybody")}
        placed = [body for body in self.placed if part or body.name.casefold() not in shown]
        if part is not None:
            everything = [*placed, *self.parts.values()]
            named = [b for b in placed if b.name.casefold() == part.casefold()]
            named = named or [b for b in placed if b.part.casefold() == part.casefold()]
            placed = named or [b for b in everything if b.name.casefold() == part.casefold()]
            if not placed:
                known = dict.fromkeys(b.part for b in everything if b.solid_kinds())
                raise ValueError(f"it has no part {part!r}; {suggest(part, known)}")
        solids = [body for body in placed if body.solid_kinds()]
        if not solids:
            codes = {card["type"].upper() for body in placed for card in body.having("element")}
            subject = "it" if part is None else f"the part {part!r}"
            others = f"volume cells, only: {', '.join(sorted(codes))}" if codes else "*Element"
            raise ValueError(f"{subject} has no {others}")
        for body in solids if part else [*solids, self.root]:
            body.check_supported()
        return solids

    def _begin(self, card: Card) -> Instance:
        name = card["name"]
        if card.keyword == "part":
            body, known = Instance(name, name), self.parts
        elif part := self.parts.get(card["part"].casefold()):
            body, known = Instance(name, part.name, list(part.cards), card), self.instances
        else:
            raise ValueError(f"{card.title}: the part {card['part']!r} is not defined")
        if known.setdefault(name.casefold(), body) is not body:
            raise ValueError(f"{card.title}: {name!r} is defined twice")
        return body


def ambiguous(solids: list[Instance], cause: str) -> ValueError:
    return ValueError(f"{cause}; choose a part from {', '.join(map(str, solids))}")
