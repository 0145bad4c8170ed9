"""Starting the refit of a study's model."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tierbench.datasets.columns.profile import profile_columns
from tierbench.datasets.columns.schema import ColumnSchema
from tierbench.datasets.storage.cache import using_cache
from tierbench.datasets.storage.typed_table import open_table
from tierbench.execution.job import load_data
from tierbench.model.facts import ModelFacts, OpenModel, StudyRows
from tierbench.model.options import ModelOptions
from tierbench.model.process import model_process
from tierbench.model.request import Refit
from tierbench.model.select import describe_upgrade, select_model
from tierbench.model.training_data import find_training_data, is_source_at_hand
from tierbench.study.folder import REPORT_FILES, STORE, STUDY_FILES
from tierbench.study.study import Study


@contextmanager
def refitted(
    source: Study | str | Path, options: ModelOptions, all_rows: bool = False, checks_reliability: bool = False
) -> Iterator[OpenModel]:
    """Start the refit, which runs in the background until the caller first uses the model.

    It is the study's own model of the first split, unless it is to learn from `all_rows`.
    """
    study = source if isinstance(source, Study) else Study(source)
    selection, manifest = select_model(study, options.dataset, options.algorithm), study.manifest
    jobs = [(job, job.entry(list(map(Path, options.plugins)))) for job in selection.jobs]
    with using_cache():
        data, notes = find_training_data(study, selection.dataset, options.data)
        table, card = open_table(data.content_hash), data.card if is_source_at_hand(data, notes) else None
        upgrade = next(filter(None, (describe_upgrade(*each) for each in jobs)), None)
        if upgrade and not all_rows:
            notes.append(
                f"{upgrade} since the study, so the model was tuned and fitted again. "
                "Its predictions and scores may differ from the study's."
            )
        is_afresh, prices = bool(upgrade) or all_rows, manifest.prices.get(selection.dataset)
        members = [job.member(entry, None if is_afresh else table) for job, entry in jobs]
        request = Refit(members, selection.ensemble, prices, all_rows, checks_reliability)
        with model_process("tierbench.model.refit:refit", request) as process:
            columns = list(data.columns)
            if manifest.settings.features not in (None, "pca"):
                kept = [name for job in selection.jobs for name in job.record.kept]
                kept = process.call("tierbench.model.refit:kept_features") if is_afresh else kept
                columns = _only(columns, {*kept, *data.known_amounts.values()})
            profiles = profile_columns(table.features.select([each.name for each in columns if each.role == "feature"]))
            facts = ModelFacts(
                *(selection.dataset, selection.algorithm, selection.summary, data.classes),
                *(columns, list(data.card.kinds), profiles, prices is not None),
            )
            inputs = [Path(data.card.source), *(study.folder / name for name in (STORE, *STUDY_FILES, *REPORT_FILES))]
            drawn = load_data(members[0].job, all_rows)
            yield OpenModel(
                facts, process.call, inputs, notes, StudyRows(table, drawn.train, drawn.test, card, bool(upgrade))
            )


def _only(columns: list[ColumnSchema], kept: Collection[str]) -> list[ColumnSchema]:
    return [
        replace(each, role="dropped") if each.role == "feature" and each.name not in kept else each for each in columns
    ]
