"""Running a study: prepare the data, plan, run what is missing, and report."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import tomli_w

from tierbench import planning
from tierbench.datasets.errors import UnavailableError
from tierbench.datasets.folders import using_cache
from tierbench.datasets.prepare import Dataset, prepare
from tierbench.datasets.variants import Axis
from tierbench.display import Display
from tierbench.ensembles import derive_ensembles
from tierbench.errors import TierbenchError
from tierbench.execution.local import Executor, LocalExecutor
from tierbench.execution.needs import Allowance, most_workers
from tierbench.execution.shipping import pickled
from tierbench.folder import LOG, SETTINGS, STORE, claim, has_store, study_output
from tierbench.machine import machine_type, physical_cores, usable_memory
from tierbench.predictions import save_predictions
from tierbench.records import Job, Outcome, Record, Status
from tierbench.request import Request
from tierbench.resuming import save_plan
from tierbench.settings import Settings
from tierbench.store import Outline, Store, open_store
from tierbench.study import Study, study_in


def run_study(request: Request, display: Display) -> Study:
    with _ran(request, display) as study:
        study.save_results()
        analysis = study.analyze()
        display.conclude(study, analysis, analysis.write(study.folder))
    return study


def run_jobs(request: Request, display: Display) -> Study:
    """A study without its report."""
    with _ran(request, display) as study:
        return study


@contextmanager
def _ran(request: Request, display: Display) -> Iterator[Study]:
    """The study once its jobs have ended, while its folder is still held."""
    settings, registry, resuming = request.settings, request.registry, request.resuming
    folder = resuming.folder
    entries = {name: pickled(registry.entries[name]) for name in settings.algorithms}
    with using_cache(), ExitStack() as stack:
        outline = planning.outline_of(settings, prepare_datasets(settings, display), registry)
        executor, machine = _executor(request, outline, display, stack)
        if not has_store(folder):
            executor.check(entries)  # A broken installation leaves no folder behind.
        stack.enter_context(claim(folder))
        earlier = study_in(folder)
        continuation = resuming.join(earlier, outline, settings.model_fields_set)
        if earlier:
            resuming.check(earlier, continuation, machine)
            executor.check({job.algorithm: entries[job.algorithm] for batch in continuation.left for job in batch})
        store = stack.enter_context(open_store(folder / STORE))
        outline = save_plan(store, continuation)
        study_output(folder).write({SETTINGS: tomli_w.dumps(outline.settings).encode()})
        try:
            _execute(executor, continuation.left, entries, store, outline, folder, display)
        except (KeyboardInterrupt, TierbenchError):
            with suppress(OSError):
                Study(folder).save_results()
            raise
        yield Study(folder)


def _executor(request: Request, outline: Outline, display: Display, stack: ExitStack) -> tuple[Executor, str]:
    """With the type of machine that it runs jobs on."""
    log = request.resuming.folder / LOG
    if request.scheduler:
        client = stack.enter_context(request.scheduler.connected())
        from tierbench.execution.cluster import ClusterExecutor
        from tierbench.execution.cluster_seats import Seating

        seating = Seating(client, request.workers, request.resuming.mix_machines)
        seating.require_all()
        return ClusterExecutor(seating, outline, log, display.say), seating.machine
    cores = physical_cores()
    if (wanted := request.workers or cores) > cores:
        display.say(f"This machine has {cores} physical cores. More jobs at a time would slow each other's clocks.")
    workers = min(wanted, cores, most_workers(usable_memory()))
    executor = LocalExecutor(Allowance(outline, workers, usable_memory()), log)
    return stack.enter_context(closing(executor)), machine_type()


def prepare_datasets(settings: Settings, display: Display) -> list[Dataset]:
    datasets = []
    cards = settings.wanted_cards
    for card in cards:
        try:
            with display.preparing(card) as progress:
                dataset = prepare(card, settings.seed, settings.size_bounds, progress)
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

    def conclude_full_variants() -> None:
        derive_ensembles(store, outline, folder)
        display.leaderboard(Study(folder))

    if not full_left:
        conclude_full_variants()
    with (
        display.running(jobs, outline, executor.workers) as advance,
        closing(executor.run(batches, entries)) as finished,
    ):
        for job, outcome in finished:
            outcome = _keeping_result(store.record_of(job), outcome)
            if error := outcome.record.held_out_error:
                display.say(f"{job} is left out of the ensembles, as its out-of-fold predictions failed. {error}")
            # The record comes second, so that a job which has one has its predictions too.
            classes = outline.datasets[job.dataset].classes
            if outcome.predictions:
                save_predictions(folder, job, classes, outcome.predictions)
            if outcome.held_out:
                save_predictions(folder, job, classes, outcome.held_out, held_out=True)
            store.add(job, outcome.record)
            advance(job, outcome.record)
            if job.variant.axis is Axis.FULL and not (full_left := full_left - 1):
                conclude_full_variants()


def _keeping_result(earlier: Record | None, outcome: Outcome) -> Outcome:
    """A job that runs again only for its predictions keeps its score and its time, even if it now passes a limit."""
    if earlier and earlier.status is Status.OK and outcome.record.score in (None, earlier.score):
        return replace(outcome, record=earlier).with_held_out(outcome)
    return outcome
