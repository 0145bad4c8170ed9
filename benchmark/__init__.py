"""Find out whether more advanced learning algorithms pay on tabular business data."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tierbench.algorithms.base import Algorithm as Algorithm
    from tierbench.algorithms.base import Range as Range
    from tierbench.algorithms.base import Scalable as Scalable
    from tierbench.algorithms.errors import Skip as Skip
    from tierbench.algorithms.registry import register as register
    from tierbench.algorithms.registry import register_tier as register_tier
    from tierbench.algorithms.stepwise import Stepwise as Stepwise
    from tierbench.algorithms.warmup import warming_up as warming_up
    from tierbench.api import analyze as analyze
    from tierbench.api import compare as compare
    from tierbench.api import load as load
    from tierbench.api import plan as plan
    from tierbench.api import run as run
    from tierbench.errors import TierbenchError as TierbenchError
    from tierbench.model.api import explain as explain
    from tierbench.model.api import predict as predict
    from tierbench.study.study import Study as Study

if sys.platform == "win32":
    raise ImportError("tierbench needs Linux or macOS. On Windows, install and run it inside WSL.")

__version__ = "0.2.0"

# Imported on use, so that the command line starts at once.
_HOMES = {
    "Algorithm": "algorithms.base",
    "Range": "algorithms.base",
    "Scalable": "algorithms.base",
    "Skip": "algorithms.errors",
    "Stepwise": "algorithms.stepwise",
    "Study": "study.study",
    "TierbenchError": "errors",
    "analyze": "api",
    "compare": "api",
    "explain": "model.api",
    "load": "api",
    "plan": "api",
    "predict": "model.api",
    "register": "algorithms.registry",
    "register_tier": "algorithms.registry",
    "run": "api",
    "warming_up": "algorithms.warmup",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tierbench' has no attribute {name!r}")
    return getattr(import_module(f"tierbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
