"""A law is a table of a case file whose one method is written in UFL."""

import inspect
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

from pydantic import ValidationInfo

from mechanobio.core.plugins import describe_failure, is_reference, load_class
from mechanobio.core.tables import Table, choose, invalid
from mechanobio.fem.symbols import Expr, abstract_constant


class Law(Table):
    """Fields are the law's parameters. A subclass with a `name` can be chosen by `law = name`."""

    name: ClassVar[str]
    _named: ClassVar[dict[str, type["Law"]]] = {}

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if Law in cls.__bases__:
            cls._named = {}  # each kind of law has its own names
        elif "name" in vars(cls):
            cls._named[cls.name.lower()] = cls

    @classmethod
    def from_table(cls, table: object, info: ValidationInfo) -> "Law":
        """The law of this kind that a table's `law` key names, with the table's parameters."""
        reference = table.get("law") if isinstance(table, Mapping) else None
        chosen: type[Law]
        if is_reference(reference):
            try:
                chosen = load_class(str(reference), (info.context or {})["folder"], cls)
            except ValueError as error:
                raise invalid([(("law",), str(error))]) from None
        else:
            chosen = choose(table, "law", cls._named)
        if inspect.isabstract(chosen):
            lacking = ", ".join(sorted(chosen.__abstractmethods__))
            raise invalid([(("law",), f"{chosen.__name__} does not define {lacking}")])
        assert isinstance(table, Mapping)
        law = chosen.model_validate({key: table[key] for key in table if key != "law"})
        try:
            law.with_symbols(abstract_constant(len(law.parameters()))).check()
        except Exception as error:
            cause = f"{chosen.__name__} cannot be used: {describe_failure(error)}"
            raise invalid([(("law",), cause)]) from None
        return law

    @abstractmethod
    def check(self) -> None:
        """Raise if the law's method does not give a scalar UFL expression."""

    def parameters(self) -> dict[str, float]:
        """The values that can change without compiling again."""
        return {key: value for key, value in self if isinstance(value, float)}

    def with_symbols(self, symbols: Iterable[Expr]) -> Self:
        """A copy for building forms, with a symbol in place of each of `parameters`."""
        return self.model_copy(update=dict(zip(self.parameters(), symbols, strict=False)))
