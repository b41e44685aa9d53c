"""A law is a table of a case file whose one method is written in UFL."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from math import isclose
from typing import Any, ClassVar, Self

from pydantic import ValidationInfo

from mechanobio.core.plugins import describe_failure, is_reference, load_class, require_concrete
from mechanobio.core.tables import Table, choose, invalid
from mechanobio.core.text import plain_word
from mechanobio.fem.symbols import Expr, abstract_constant, scalar

_TRIAL_INPUTS = (0.11, 0.04, 0.02, 0.03, 0.07, 0.01, 0.02, 0.03, 0.05)


class Law(Table):
    """Fields are the law's parameters. A subclass with a `name` can be chosen by `law = name`."""

    name: ClassVar[str]
    _named: ClassVar[dict[str, type["Law"]]] = {}

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        if Law in cls.__bases__:
            cls._named = {}  # each kind of law has its own names
        elif "name" in vars(cls):
            name = str(plain_word(cls.name))
            if name in cls._named and cls._named[name]._built_in():
                raise TypeError(f"{cls.name!r} is the name of a built-in law; choose another")
            cls._named[name] = cls

    @classmethod
    def from_table(cls, table: object, info: ValidationInfo) -> "Law":
        """The law of this kind that a table's `law` key names, with the table's parameters."""
        reference = table.get("law") if isinstance(table, Mapping) else None
        chosen: type[Law]
        if not is_reference(reference):
            chosen = choose(table, "law", cls._named)
        try:
            if is_reference(reference):
                chosen = load_class(str(reference), (info.context or {})["folder"], cls)
            require_concrete(chosen)
        except ValueError as error:
            raise invalid([(("law",), str(error))]) from None
        assert isinstance(table, Mapping)
        law = chosen.model_validate({key: table[key] for key in table if key != "law"})
        try:
            if not chosen._built_in():
                law.check()
        except Exception as error:
            cause = f"{chosen.__name__} cannot be used: {describe_failure(error)}"
            if isinstance(error, TypeError | ValueError | UserWarning):
                cause += ". It is given UFL symbols: use ufl.exp, ufl.conditional and the like"
            raise invalid([(("law",), cause)]) from None
        return law

    @abstractmethod
    def trial_formula(self, inputs: Expr) -> Expr:
        """The law's method at some state, which nine small positive `inputs` choose."""

    def sample_value(self) -> float:
        symbols = abstract_constant(len(_TRIAL_INPUTS))
        return float(scalar(self.trial_formula(symbols))((), {symbols: _TRIAL_INPUTS}))

    def check(self) -> None:
        """Raise unless the method gives one number, the same for symbols as for their values."""
        values = (*_TRIAL_INPUTS, *self.parameters().values())
        symbols = abstract_constant(len(values))
        with warnings.catch_warnings(action="error", category=UserWarning):
            formula = scalar(self.with_symbols(list(symbols)[9:]).trial_formula(symbols))
            with_symbols, with_values = float(formula((), {symbols: values})), self.sample_value()
        if not isclose(with_symbols, with_values):
            raise ValueError("it branches on the value of a field")
        if with_values < 0:
            raise ArithmeticError("it gives a negative value")

    @classmethod
    def _built_in(cls) -> bool:
        return cls.__module__.startswith("mechanobio.")

    def parameters(self) -> dict[str, float]:
        """The values that can change without compiling again."""
        return {key: value for key, value in self if isinstance(value, float)}

    def with_symbols(self, symbols: Iterable[Expr]) -> Self:
        """A copy for building forms, with a symbol in place of each of `parameters`."""
        return self.model_copy(update=dict(zip(self.parameters(), symbols, strict=False)))
