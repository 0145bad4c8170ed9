"""Running a study: prepare the data, plan, run what is missing, and report."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tierbench.datasets.cards import Card
from tierbench.datasets.errors import UnavailableError
from tierbench.datasets.prepare import Dataset, prepare, reproduce
from tierbench.datasets.progress import Progress
from tierbench.datasets.sampling.variants import Axis
from tierbench.datasets.storage.cache import using_cache
from tierbench.errors import TierbenchError
from tierbench.execution.dask.connect import connect
from tierbench.execution.limits import ResourceBudget, max_workers
from tierbench.execution.local import Executor, LocalExecutor
from tierbench.execution.plugin_transport import pickled
from tierbench.runner.ensembles import derive_ensembles
from tierbench.runner.progress import RunDisplay
from tierbench.study import planning
from tierbench.study.command import StudyRequest
from tierbench.study.folder import LOG, SETTINGS, STORE, has_store, lock_folder, study_output
from tierbench.study.jobs import Job, JobRecord, JobResult, JobStatus
from tierbench.study.manifest import StudyManifest
from tierbench.study.predictions import save_predictions
from tierbench.study.resume import check_resume, plan_resume, save_plan
from tierbench.study.settings import Settings
from tierbench.study.store import Store, manifest_in, open_store
from tierbench.study.study import Study, study_in
from tierbench.utils.machine import machine_type, physical_cores, usable_memory


def run_study(request: StudyRequest, display: RunDisplay) -> Study:
    """Run the jobs that a study still lacks, and write its results and report."""
    with run_jobs(request, display) as study:
        study.save_results()
        analysis = study.analyze()
        display.show_summary(study, analysis, analysis.write(study.folder))
    return study


@contextmanager
def run_jobs(request: StudyRequest, display: RunDisplay) -> Iterator[Study]:
    """Run the jobs that a study still lacks, and yield the study while its folder is still locked."""
    settings, registry, folder = request.settings, request.registry, request.folder
    entries = {name: pickled(registry.to_send(name)) for name in settings.algorithms}
    with using_cache(), ExitStack() as stack:
        manifest = planning.manifest_of(settings, prepare_datasets(settings, folder, display), registry)
        executor, machine = _open_executor(request, manifest, display, stack)
        if not has_store(folder):
            executor.check(entries)  # A broken installation leaves no folder behind.
        stack.enter_context(lock_folder(folder))
        earlier = study_in(folder)
        plan = plan_resume(request, earlier, manifest)
        if earlier:
            check_resume(request, earlier, plan, machine)
            executor.check({job.algorithm: entries[job.algorithm] for batch in plan.left for job in batch})
        store = stack.enter_context(open_store(folder / STORE))
        manifest = save_plan(store, plan)
        study_output(folder).write({SETTINGS: manifest.settings.to_bytes()})
        if not plan.left:
            derive_ensembles(store, manifest, folder, registry.metrics)
            display.show_leaderboard(study := Study(folder))
            display.say("No job is left to run.")
            yield study
            return
        try:
            _execute(executor, plan.left, entries, store, manifest, request, display)
        except KeyboardInterrupt, TierbenchError:
            with suppress(OSError):
                Study(folder).save_results()
            raise
        yield Study(folder)


def prepare_datasets(settings: Settings, folder: Path, display: RunDisplay) -> list[Dataset]:
    """Read the datasets that the settings ask for. Of several, one that is unavailable is left out."""
    datasets = []
    cards, stored = settings.wanted_cards, manifest_in(folder)
    for card in cards:
        try:
            with display.reading(card.name) as progress:
                dataset = _prepare(card, settings, stored, progress)
        except UnavailableError as error:
            if len(cards) == 1:
                raise
            display.say(f"Leaving out {card.name}. {error}")
            continue
        if settings.wants(dataset.task, dataset.size):
            display.show_dataset(dataset)
            datasets.append(dataset)
    if not datasets:
        raise TierbenchError(f"No dataset is {' and '.join(settings.only) or 'available'}.")
    return datasets


def _prepare(card: Card, settings: Settings, stored: StudyManifest | None, progress: Progress) -> Dataset:
    """Prepare a dataset. If the folder's study has run on the same table, it is read and split as it was."""
    if stored and card.name in stored.datasets:
        earlier = stored.settings.card(card.name)
        as_it_ran = replace(card, split=card.split or earlier.split, reading_revision=earlier.reading_revision)
        content_hash = stored.datasets[card.name].content_hash
        if dataset := reproduce(as_it_ran, content_hash, settings.seed, settings.size_bounds, progress):
            return dataset
    return prepare(card, settings.seed, settings.size_bounds, progress)


def _open_executor(
    request: StudyRequest, manifest: StudyManifest, display: RunDisplay, stack: ExitStack
) -> tuple[Executor, str]:
    """Return the local or Dask executor, and the type of machine that it runs jobs on."""
    log = request.folder / LOG
    if request.cluster.scheduler:
        client = stack.enter_context(connect(request.cluster))
        from tierbench.execution.dask.executor import DaskExecutor
        from tierbench.execution.dask.slots import DaskSlots

        slots = DaskSlots(client, request.options.jobs, request.options.mix_machines)
        slots.require_all()
        return DaskExecutor(slots, manifest, request.registry, log, display.say), slots.machine
    cores = physical_cores()
    if (wanted := request.options.jobs or cores) > cores:
        display.say(f"This machine has {cores} physical cores. More jobs at a time would slow each other down.")
    workers = min(wanted, cores, max_workers(usable_memory()))
    executor = LocalExecutor(ResourceBudget(manifest, request.registry, workers, usable_memory()), log)
    return stack.enter_context(closing(executor)), machine_type()


def _execute(
    executor: Executor,
    batches: list[list[Job]],
    entries: dict[str, bytes],
    store: Store,
    manifest: StudyManifest,
    request: StudyRequest,
    display: RunDisplay,
) -> None:
    folder, jobs = request.folder, [job for batch in batches for job in batch]
    full_left = sum(job.variant.axis is Axis.FULL for job in jobs)

    def finish_full_variants() -> None:
        derive_ensembles(store, manifest, folder, request.registry.metrics)
        display.show_leaderboard(Study(folder))

    if not full_left:
        finish_full_variants()
    with (
        display.running(jobs, manifest, executor.workers) as advance,
        closing(executor.run(batches, entries)) as finished,
    ):
        for job, result in finished:
            result = _keep_earlier_record(store.record_of(job), result)
            if error := result.record.held_out_error:
                display.say(f"{job} is left out of ensembles and money, as its out-of-fold predictions failed. {error}")
            # The record comes second, so that a job which has one has its predictions too.
            classes = manifest.datasets[job.dataset].classes
            if result.predictions:
                save_predictions(folder, job, classes, result.predictions)
            if result.held_out:
                save_predictions(folder, job, classes, result.held_out, held_out=True)
            store.add(job, result.record)
            advance(job, result.record)
            if job.variant.axis is Axis.FULL and not (full_left := full_left - 1):
                finish_full_variants()


def _keep_earlier_record(earlier: JobRecord | None, result: JobResult) -> JobResult:
    """Keep the score and time of a job that ran again only for its predictions, even if it now passed a limit."""
    if earlier and earlier.status is JobStatus.OK and result.record.score in (None, earlier.score):
        return replace(result, record=earlier).with_held_out(result)
    return result
