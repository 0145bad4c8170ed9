"""Options that are each declared once, as a field with its help text.

The command line, the Python keywords and the keys of study files and cards all come from these fields. Pydantic is
imported only to validate them, so that `bench --help` stays quick.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache
from typing import (
    Annotated,
    Any,
    ClassVar,
    Protocol,
    Self,
    cast,
    dataclass_transform,
    get_type_hints,
    overload,
)

from tierbench.errors import TierbenchError
from tierbench.utils.formatting import unknown_name


def option[T](
    *, default: T, help: str, metavar: str = "", alias: str = "", flag: str | None = "", **bounds: float
) -> T:
    """Declare a field of an `Options` class.

    Args:
        default: The value when the user gives none.
        help: What the option does, for `--help` and for docstrings.
        metavar: What `--help` calls the value. A `Literal` shows its choices by itself.
        alias: The Python keyword, if it is not the field's name. An option that repeats is named in the singular.
        flag: The command line's spelling, if it is not the keyword's. With None, the command line lacks the option.
        bounds: Pydantic's constraints, such as `ge` and `le`.
    """
    value: dict[str, Any] = {"default_factory": default.copy} if isinstance(default, dict) else {"default": default}
    metadata = {"help": help, "metavar": metavar, "keyword": alias, "flag": flag, **bounds}
    return cast(T, field(**value, metadata=metadata))


def keyword_of(declared: Field[Any]) -> str:
    return str(declared.metadata.get("keyword") or declared.name)


@dataclass(frozen=True)
class Parsed:
    """An annotation for a type whose values pass through `parse`, and are then validated as `result`."""

    parse: Callable[[Any], Any]
    result: Any

    def __get_pydantic_core_schema__(self, _: Any, handler: Any) -> Any:
        from pydantic import BeforeValidator

        return handler.generate_schema(Annotated[self.result, BeforeValidator(self.parse)])


def as_list(value: Any) -> list[Any]:
    """Return the values of an option that takes one value or several."""
    is_several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return list(value) if is_several else [value]


def as_names(value: Any) -> tuple[str, ...]:
    """Return one name or several as text, each once."""
    return tuple(dict.fromkeys(map(str, as_list(value))))


def check_name(what: str, name: str, valid: Iterable[str]) -> str:
    """Return `name` if it is one of the `valid` names. Otherwise raise an error that suggests the nearest."""
    if name not in valid:
        raise TierbenchError(unknown_name(what, name, valid))
    return name


Names = Annotated[Sequence[str], Parsed(as_names, tuple[str, ...])]
Paths = Annotated[Any, Parsed(as_names, tuple[str, ...])]


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(option,))
class Options:
    """A group of options. Each subclass is a frozen dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False, "coerce_numbers_to_str": True}

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, kw_only=True)

    def with_values(self, **values: Any) -> Self:
        """Return a copy with some fields changed. Type checkers would hold `dataclasses.replace` to the aliases."""
        return replace(self, **values)

    @classmethod
    def take(cls, keywords: dict[str, Any]) -> dict[str, Any]:
        """Remove this group's options from `keywords`, and return those that are not None, by field name."""
        names = {name: each.name for each in fields(cls) for name in (each.name, keyword_of(each))}
        taken = [(names[name], keywords.pop(name)) for name in list(keywords) if name in names]
        return {name: value for name, value in taken if value is not None}

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Return the options that these keywords set. Any other keyword is an error."""
        rest = dict(keywords)
        return cls.validate(cls.take(rest) | rest)

    @classmethod
    def validate(
        cls, values: Mapping[str, Any], what: str = "option", of: str = "", error: type[Exception] = TierbenchError
    ) -> Self:
        """Return the options with these values, or raise `error` with a message that names the first bad one.

        Args:
            values: The values by field name.
            what: What the message calls a name that is unknown.
            of: Follows the name of a bad value in the message, as in " of dataset 'churn'".
            error: The exception to raise.
        """
        from pydantic import ValidationError

        if unknown := [name for name in values if name not in cls.__dataclass_fields__]:
            raise error(unknown_name(what, unknown[0], [each.name for each in fields(cls)]))
        try:
            return cast(Self, _validator(cast(type, cls))(values))
        except ValidationError as invalid:
            fault = invalid.errors()[0]
        name, reason = str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ").rstrip(".")
        problem = f"cannot be {values[name]!r}: {reason}" if name in values else "is missing"
        raise error(f"{name.replace('_', ' ').capitalize()}{of} {problem}.")


class TakesOptions[**P, R](Protocol):
    """What editors and type checkers see of a function with `keywords_from`: its data, and then the options."""

    @overload
    def __call__(self, data: Any = ..., /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, data: Any, more: Any, /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, data: Any, second: Any, third: Any, /, *more: Any, **options: Any) -> R: ...


def keywords_from[**P, T](options: Callable[P, Options]) -> Callable[[Callable[..., T]], TakesOptions[P, T]]:
    """Show the fields of `options` in place of a function's `**options`: in its signature, and under its "Args:"."""
    declared = fields(cast("type[Options]", options))
    parameters, types = inspect.signature(options).parameters, get_type_hints(options)

    def decorate(function: Callable[..., T]) -> TakesOptions[P, T]:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keywords = [
            parameters[each.name].replace(name=keyword_of(each), annotation=types[each.name]) for each in declared
        ]
        function.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
        lines = [f"    {keyword_of(each)}: {each.metadata['help']}" for each in declared]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return function

    return decorate


@cache
def _validator(options: type) -> Callable[[Any], Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(options).validate_python
