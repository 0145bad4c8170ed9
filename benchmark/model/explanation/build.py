"""An explanation of a model, as tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from tierbench.datasets.storage.chunks import gather
from tierbench.errors import TierbenchError, require
from tierbench.model.explanation import redundancy
from tierbench.model.explanation.result import ExplanationData, ShapValues
from tierbench.model.options import ExplainOptions
from tierbench.model.select import SelectedModel, open_model
from tierbench.study.study import Study
from tierbench.utils.csv_safety import table_csv
from tierbench.utils.formatting import count
from tierbench.utils.output_folder import OutputFolder
from tierbench.utils.terminal import Terminal

PAGE = "explanation.html"


class Explanation(ExplanationData):
    """Why a model predicts what it does. `importance`, `values`, `reasons` and `redundant` are DataFrames."""

    def __repr__(self) -> str:
        return f"<Explanation of {self.algorithm} on {self.dataset}: {self.headline}>"

    def write(self, folder: str | Path) -> Path:
        """Write the tables and the page, and return the page's path.

        Args:
            folder: Where to write. It is made if it does not exist.
        """
        from tierbench.model.explanation.page import page

        tables = {name: getattr(self, name) for name in ("importance", "values", "reasons", "redundant")}
        files = {f"{name}.csv": table_csv(table) for name, table in tables.items()} | {PAGE: page(self)}
        output = OutputFolder(folder)
        output.write(files)
        return output.path / PAGE


def explain_model(study: Study | str | Path, options: ExplainOptions) -> Explanation:
    require("shap", "Explaining a model")
    terminal = Terminal(options.quiet)
    with open_model(study, options) as winner, terminal.messages.status("Explaining the model"):
        for note in winner.notes:
            terminal.say(note)
        return _explain(winner, options.row)


def _explain(winner: SelectedModel, row: int | None) -> Explanation:
    shares: ShapValues = winner.model.call("tierbench.model.explanation.shap_values:attribute", _position(winner, row))
    names = [*shares.columns, *([f"({count(shares.others, 'other column')})"] if shares.others else [])]
    sizes = np.abs(shares.values[1:]).mean(axis=0).sum(axis=1)
    # The other columns come last, however much they add up to.
    order = np.lexsort([-sizes, np.arange(len(names)) >= len(shares.columns)])
    importance = pd.DataFrame({"column": names, "importance": sizes, "share": sizes / (sizes.sum() or 1)}).iloc[order]
    cells = gather(winner.table.features.select(shares.columns), shares.rows).to_pandas()
    values = _long_table(winner, shares, names, cells)
    per_row = shares.values[0].size
    sample = winner.model.call("tierbench.model.refit:training_sample", redundancy.ROWS)
    return Explanation(
        dataset=winner.choice.dataset,
        algorithm=winner.choice.algorithm,
        model=str(winner.choice),
        target=winner.target,
        classes=winner.data.classes,
        quantity=winner.quantity,
        importance=importance.reset_index(drop=True),
        values=values[per_row:].reset_index(drop=True),
        reasons=values[:per_row].sort_values("shap", key=abs, ascending=False, ignore_index=True),
        redundant=redundancy.redundant_pairs(sample, importance["column"][: len(shares.columns)].tolist()),
        cells=cells[1:].reset_index(drop=True),
        background=shares.background,
        is_training_row=shares.is_training_row,
        is_revised=winner.is_revised,
        notes=tuple(winner.notes),
    )


def _position(winner: SelectedModel, row: int | None) -> int | None:
    if row is None:
        return None
    source_rows = winner.table.source_rows
    if not len(found := np.flatnonzero(source_rows == row)):
        why = "it has no target" if 0 <= row < source_rows[-1] else f"they run from 0 to {source_rows[-1]:,}"
        raise TierbenchError(f"Row {row} is not among the study's rows: {why}.")
    return int(found[0])


def _long_table(winner: SelectedModel, shares: ShapValues, names: list[str], cells: pd.DataFrame) -> pd.DataFrame:
    rows, columns, outputs = np.indices(shares.values.shape).reshape(3, -1)
    padded = np.column_stack([cells.astype(object).where(cells.notna(), None), np.full(len(cells), None)])
    classes = winner.data.classes
    return pd.DataFrame(
        {
            "row": winner.table.source_rows[shares.rows][rows],
            **({"class": np.array(classes)[outputs]} if len(classes) > 2 else {}),
            "column": np.array(names)[columns],
            "value": pd.Series(padded[rows, columns], dtype=object),
            "shap": shares.values.ravel(),
            "base": shares.base[outputs],
            "prediction": shares.predicted[rows, outputs],
        }
    )
