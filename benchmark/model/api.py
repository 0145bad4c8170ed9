"""`tierbench.explain` and `tierbench.predict`, which the command line also goes through."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import pandas as pd

from tierbench.datasets.table.new_rows import READING, read_new_rows
from tierbench.errors import TierbenchError, require, user_errors
from tierbench.model.explanation.build import Explanation, explain_winner
from tierbench.model.prediction.score import BatchScorer, submission
from tierbench.model.select import SelectedModel, open_model
from tierbench.runner.progress import Display
from tierbench.study.folder import STORE, STUDY_FILES
from tierbench.study.study import Study
from tierbench.utils.formatting import unknown_name

Table: TypeAlias = str | Path | pd.DataFrame
Files = str | Path | Sequence[str | Path] | None


@user_errors()
def explain(
    study: Study | str | Path,
    *,
    dataset: str | None = None,
    algorithm: str | None = None,
    row: int | None = None,
    plugin: Files = None,
    data: Table | None = None,
    out: str | Path | None = None,
    quiet: bool = False,
) -> Explanation:
    """Refit a dataset's winner and explain it, as `bench explain` does. With `out`, also write the page and tables."""
    require("shap", "Explaining a model")
    display = Display(quiet)
    with _winner(study, dataset, algorithm, plugin, data) as winner, display.messages.status("Explaining the model"):
        for note in winner.notes:
            display.say(note)
        explanation = explain_winner(winner, row)
    if out is not None:
        explanation.write(out)
    return explanation


@user_errors()
def predict(
    study: Study | str | Path,
    new: Table,
    *,
    dataset: str | None = None,
    algorithm: str | None = None,
    id: str | None = None,
    plugin: Files = None,
    data: Table | None = None,
    quiet: bool = False,
    **reading: Any,
) -> pd.DataFrame:
    """Score new rows with a dataset's winner, as `bench predict` does. A DataFrame's index is kept.

    `reading` is `sheet`, `decimal` or another card field that says how `new` is written. In the result's `attrs`,
    "drift" maps each column that has drifted to what changed, and "notes" lists what else was said.
    """
    with _winner(study, dataset, algorithm, plugin, data) as winner:
        scoring = _scoring(winner, new, id, reading)
        frame = scoring.frame()
        frame.attrs = _conclude(winner, scoring, Display(quiet))
    return frame.set_axis(new.index) if isinstance(new, pd.DataFrame) else frame


@user_errors()
def write_submission(
    study: Path, new: str, out: Path | TextIO, id: str | None, reading: Mapping[str, Any], **which: Any
) -> None:
    """As `predict`, but from batch to batch into a file. `which` holds its arguments that choose the model."""
    display = Display()
    with _winner(study, **which) as winner:
        scoring = _scoring(winner, new, id, reading)
        inputs = [*scoring.inputs, Path(new).expanduser(), Path(winner.data.card.source)]
        inputs += [winner.choice.study.folder / name for name in (STORE, *STUDY_FILES, "report.html")]
        with submission(out, inputs) as stream, display.messages.status("Scoring the rows"):
            scoring.write(stream)
        _conclude(winner, scoring, display)


def _winner(
    study: Study | str | Path, dataset: str | None, algorithm: str | None, plugin: Files, data: Table | None
) -> AbstractContextManager[SelectedModel]:
    opened = study if isinstance(study, Study) else Study(study)
    plugins = [plugin] if isinstance(plugin, str | Path) else plugin or ()
    return open_model(opened, dataset, algorithm, list(map(Path, plugins)), data)


def _scoring(winner: SelectedModel, new: Table, identifier: str | None, reading: Mapping[str, Any]) -> BatchScorer:
    if unknown := reading.keys() - READING:
        raise TierbenchError(unknown_name("reading option", min(unknown), READING))
    return BatchScorer(winner, read_new_rows(new, winner.needs, identifier, reading))


def _conclude(winner: SelectedModel, scoring: BatchScorer, display: Display) -> dict[str, Any]:
    notes, drift = [*winner.notes, *scoring.notes()], {each.column: each.change for each in scoring.drift()}
    for line in (str(winner.choice), *notes, *scoring.summary(drift)):
        display.say(line)
    return {"notes": notes, "drift": drift}
