"""Opening a model for use, whether it is in a file or must be refitted from a study."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from tierbench.errors import TierbenchError
from tierbench.model.facts import OpenModel
from tierbench.model.file import read_model
from tierbench.model.options import ModelOptions

if TYPE_CHECKING:
    from tierbench.study.study import Study


@contextmanager
def open_model(source: "Study | str | Path", options: ModelOptions, to_explain: bool = False) -> Iterator[OpenModel]:
    """Open a model file, or start the refit of a study's model. One `to_explain` is kept in a worker."""
    if not isinstance(source, str | Path) or not (path := Path(source).expanduser()).is_file():
        from tierbench.model.from_study import refitted

        with refitted(source, options, checks_reliability=to_explain) as model:
            yield model
        return
    facts, scorer = read_model(path)
    if options.dataset not in (None, facts.dataset) or options.algorithm not in (None, facts.algorithm):
        raise TierbenchError(f"{path} holds only {facts.algorithm} for {facts.dataset}. `bench train` makes others.")
    if not to_explain:
        yield OpenModel(facts, lambda function, *arguments: resolve_name(function)(scorer, *arguments), [path])
        return
    from tierbench.model.process import model_process

    with model_process("tierbench.model.file:read_scorer", path) as process:
        yield OpenModel(facts, process.call, [path])
