"""Running a study: prepare the data, plan, run what is missing, and report."""

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import tomli_w

from tierbench import planning
from tierbench.algorithms.registry import Entry, Registry
from tierbench.datasets.errors import UnavailableError, listed
from tierbench.datasets.prepare import Dataset, prepare
from tierbench.datasets.variants import Axis
from tierbench.display import Display
from tierbench.errors import TierbenchError
from tierbench.execution.local import Executor, LocalExecutor
from tierbench.execution.slot import Limits
from tierbench.folder import LOG, SETTINGS, STORE, claim, replacing
from tierbench.machine import machine_type, physical_cores, usable_memory
from tierbench.predictions import save_predictions
from tierbench.records import Job
from tierbench.settings import Settings
from tierbench.store import Outline, Planned, Store, open_store
from tierbench.study import Study


@dataclass(frozen=True)
class RunOptions:
    """Choices that belong to one run, and not to the study."""

    folder: Path
    jobs: int | None = None
    retry_failed: bool = False
    replace: bool = False
    mix_machines: bool = False


def run_study(settings: Settings, registry: Registry, options: RunOptions, display: Display) -> Study:
    executor = _executor(settings, options, display)
    entries = {name: _pickled(registry.entries[name]) for name in settings.algorithms}
    outline = planning.outline_of(settings, _prepare(settings, display), registry)
    batches = planning.batches_of(outline)
    with claim(options.folder), open_store(options.folder / STORE) as store:
        _plan(store, outline, [job for batch in batches for job in batch], options)
        batches = _still_to_run(batches, store.planned(), options)
        try:
            _execute(executor, batches, entries, store, outline, options.folder, display)
        except KeyboardInterrupt:
            with suppress(OSError):
                Study(options.folder).save_results()
            raise
        study = Study(options.folder)
        study.save_results()
        analysis = study.analyze()
        display.conclude(study, analysis, analysis.write(study.folder))
    return study


def _executor(settings: Settings, options: RunOptions, display: Display) -> LocalExecutor:
    cores = physical_cores()
    if options.jobs is not None and options.jobs < 1:
        raise TierbenchError(f"Jobs cannot be {options.jobs}: give 1 or more.")
    if (options.jobs or cores) > cores:
        display.say(
            f"Running {cores} jobs at a time, one a physical core, because more would slow each other's clocks."
        )
    workers = min(options.jobs or cores, cores)
    limits = Limits(settings.time_limit, settings.memory_limit or usable_memory() // workers)
    return LocalExecutor(workers, limits, options.folder / LOG)


def _pickled(entry: Entry) -> bytes:
    try:
        return bytes(cloudpickle.dumps(entry))
    except Exception as error:
        raise TierbenchError(f"{entry.name!r} cannot be sent to a worker process: {error}.") from error


def _prepare(settings: Settings, display: Display) -> list[Dataset]:
    datasets = []
    cards = [card for card in settings.datasets if settings.wants(card.task, card.size)]
    for card in display.preparing(cards):
        try:
            dataset = prepare(card, settings.seed, settings.size_bounds)
        except UnavailableError as error:
            if len(cards) == 1:
                raise
            display.say(f"Leaving out {card.name}. {error}")
            continue
        if settings.wants(dataset.task, dataset.size):
            display.introduce(dataset)
            datasets.append(dataset)
    if not datasets:
        raise TierbenchError(f"No dataset is {' and '.join(settings.only) or 'available'}.")
    return datasets


def _plan(store: Store, outline: Outline, jobs: Sequence[Job], options: RunOptions) -> None:
    planned, stale = store.planned(), []
    if old := store.outline():
        outline = planning.merge(old, outline)
        stale = planning.outdated(planned, outline)
        if not options.replace:
            planning.refuse_to_lose(stale, old, outline, options.folder)
    if not options.mix_machines:
        dropped = {(job.dataset, job.key) for job in stale}
        kept = [job for job in planned if (job.dataset, job.key) not in dropped]
        _refuse_another_machine(kept, jobs, options)
    store.replan(outline, stale, jobs)
    with replacing(options.folder / SETTINGS) as partial:
        partial.write_text(tomli_w.dumps(outline.settings), encoding="utf-8")


def _refuse_another_machine(kept: Sequence[Planned], jobs: Sequence[Job], options: RunOptions) -> None:
    machines = {job.record.machine or "" for job in kept if job.record}
    if machines and machine_type() not in machines and _still_to_run([jobs], kept, options):
        raise TierbenchError(
            f"{options.folder} was timed on {listed(sorted(machines))}, and this is {machine_type()!r}. "
            "Choose another --out, or add --mix-machines."
        )


def _still_to_run(batches: Iterable[Sequence[Job]], planned: Sequence[Planned], options: RunOptions) -> list[list[Job]]:
    done = {
        (job.dataset, job.key)
        for job in planned
        if job.record and not (options.retry_failed and job.record.status.is_failure)
    }
    return [left for batch in batches if (left := [job for job in batch if (job.dataset, job.key) not in done])]


def _execute(
    executor: Executor,
    batches: list[list[Job]],
    entries: dict[str, bytes],
    store: Store,
    outline: Outline,
    folder: Path,
    display: Display,
) -> None:
    jobs = [job for batch in batches for job in batch]
    full_left = sum(job.variant.axis is Axis.FULL for job in jobs)
    if not full_left:
        display.leaderboard(Study(folder))
    with (
        display.running(jobs, outline, executor.workers) as advance,
        closing(executor.run(batches, entries)) as finished,
    ):
        for job, outcome in finished:
            # The record comes second, so that a job which has one has its predictions too.
            if outcome.predictions:
                save_predictions(folder, job, outline.datasets[job.dataset].classes, outcome.predictions)
            store.add(job, outcome.record)
            advance(job, outcome.record)
            if job.variant.axis is Axis.FULL and not (full_left := full_left - 1):
                display.leaderboard(Study(folder))
