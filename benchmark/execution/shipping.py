"""Pickling an algorithm for a worker, wherever it was defined."""

import io
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle

from tierbench.algorithms.fingerprint import is_installed
from tierbench.algorithms.registry import Entry
from tierbench.errors import TierbenchError


def pickled(entry: Entry) -> bytes:
    stream = io.BytesIO()
    try:
        _Pickler(stream).dump(entry)
    except Exception as error:
        raise TierbenchError(f"{entry.name!r} cannot be sent to a worker process: {error}.") from error
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle cannot send functools' caches from a plugin file or a notebook. These arrive empty."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, type(lru_cache(len))) and not is_installed(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
