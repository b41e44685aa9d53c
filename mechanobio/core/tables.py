"""Tables of a case file: pydantic models that report every fault at once, each by its key."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from mechanobio.core.errors import closest, suggest
from mechanobio.core.keys import Key
from mechanobio.core.text import plain_word

type Fault = tuple[Key, str]
"""Where a case is wrong, and why."""

Positive = Field(gt=0)
NotNegative = Field(ge=0)
Count = Annotated[int, Field(strict=True, gt=0)]
AnySpelling = BeforeValidator(plain_word)
OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


def invalid(faults: Iterable[Fault]) -> ValidationError:
    """An error to raise from a validator. Pydantic puts the table's own key in front."""
    details = [
        InitErrorDetails(
            type=PydanticCustomError("case", "{cause}", {"cause": cause}), loc=key, input=None
        )
        for key, cause in faults
    ]
    return ValidationError.from_exception_data("case", details)


def faults_in(error: ValidationError) -> list[Fault]:
    """Pydantic's findings, in the words of a case file."""
    details = error.errors()
    faulty_inside = {detail["loc"][:end] for detail in details for end in range(len(detail["loc"]))}
    return [
        (detail["loc"], _cause(detail))
        for detail in details
        # Pydantic drops a list's faulty entries, and then finds the list too short.
        if not (detail["type"] == "too_short" and detail["loc"] in faulty_inside)
    ]


def _cause(detail: ErrorDetails) -> str:
    kind, context = detail["type"], detail.get("ctx", {})
    if kind == "case":
        return detail["msg"]
    if kind == "missing":
        return "missing"
    if kind == "value_error":
        return str(context["error"])
    if kind == "too_short":
        return f"needs {context['min_length']} or more entries"
    if kind == "too_long":
        return f"has more than {context['max_length']} entries"
    wanted = {
        "model_type": "should be a table",
        "dict_type": "should be a table",
        "tuple_type": "should be a list",
    }.get(kind, detail["msg"].removeprefix("Input "))
    return f"{wanted}, not {detail['input']!r:.80}"


def _has_text(value: object) -> bool:
    if isinstance(value, dict):
        return bool(value)
    return any(map(_has_text, value)) if isinstance(value, list | tuple) else type(value) is str


class Table(BaseModel):
    """A table whose keys are the class's fields. Any other key is a fault."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        for field in cls.model_fields.values():
            if _has_text(field.default):  # such as "2 mm", which has to become a number
                field.validate_default = True

    def faults(self) -> Iterable[Fault]:
        """What is wrong between keys that are each valid alone, as pairs of a key and a cause."""
        return ()

    def data_behind(self) -> Mapping[str, object]:
        """The arrays read from its file, for a digest that covers that file's side files too."""
        return {}

    def sample_value(self) -> float | None:
        """A formula's value at a fixed state, which changes if data that its code reads do."""
        return None

    @model_validator(mode="wrap")
    @classmethod
    def _validate_whole(
        cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        if not isinstance(data, Mapping) or (info.context or {}).get("checked"):
            return handler(data)
        known = [field.alias or name for name, field in cls.model_fields.items()]
        unknown = [key for key in data if key not in known]
        faults: list[Fault] = [((key,), f"unknown key; {suggest(key, known)}") for key in unknown]
        try:
            table = handler(data)
        except ValidationError as error:
            explained = [((closest(key, known),), "missing") for key in unknown]
            faults += [fault for fault in faults_in(error) if fault not in explained]
            raise invalid(faults) from None
        if faults := faults or [(_as_key(key), cause) for key, cause in table.faults()]:
            raise invalid(faults)
        return table


def _as_key(key: Key | str) -> Key:
    return (key,) if isinstance(key, str) else key


def fault_if_raised(key: Key, attempt: Callable[[], object]) -> Iterator[Fault]:
    """The `ValueError` of something such as reading a file, as that key's fault."""
    try:
        attempt()
    except ValueError as error:
        yield key, str(error)


def missing_choice(data: Mapping[str, object], tag: str, options: Iterable[str]) -> Fault:
    if misspelt := next((key for key in data if closest(key, [tag])), None):
        return (misspelt,), f"unknown key; {suggest(misspelt, [tag])}"
    return (tag,), f"missing; choose from {', '.join(options)}"


def choose[T](data: object, tag: str, options: Mapping[str, T]) -> T:
    """The option that a table's `tag` key names."""
    if not isinstance(data, Mapping):
        raise invalid([((), f"should be a table, not {data!r}")])
    if tag not in data:
        raise invalid([missing_choice(data, tag, options)])
    name = str(plain_word(data[tag]))
    if name not in options:
        raise invalid([((tag,), f"{data[tag]!r} is unknown; {suggest(name, options)}")])
    return options[name]
