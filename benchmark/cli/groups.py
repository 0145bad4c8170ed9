"""Arguments that are declared once, as the fields of a dataclass, and taken by several commands."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each parameter that is a dataclass, and give the command the dataclass."""

    @wraps(command)
    def flat(**arguments: Any) -> None:
        _call(command, arguments)

    parameters = list(_parameters(command))
    flat.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {each.name: each.annotation for each in parameters}
    return flat


def _parameters(taker: Callable[..., Any]) -> Iterator[Parameter]:
    for each in signature(taker).parameters.values():
        if _is_group(each):
            yield from _parameters(each.annotation)
        else:
            yield each.replace(kind=Parameter.KEYWORD_ONLY)


def _call(taker: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    return taker(
        **{
            name: _call(each.annotation, arguments) if _is_group(each) else arguments[name]
            for name, each in signature(taker).parameters.items()
        }
    )


def _is_group(parameter: Parameter) -> bool:
    return is_dataclass(parameter.annotation)
