"""Running a study: prepare the data, plan, run what is missing, and report."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from tierbench.datasets.prepare import Dataset
from tierbench.datasets.sampling.variants import Axis
from tierbench.datasets.storage.cache import using_cache
from tierbench.errors import TierbenchError
from tierbench.execution.dask.connect import connect
from tierbench.execution.limits import ResourceBudget, max_workers
from tierbench.execution.local import Executor, LocalExecutor
from tierbench.execution.plugin_transport import pickled
from tierbench.runner.ensembles import derive_ensembles
from tierbench.runner.preparation import DatasetQueue, no_dataset_error, prepare_wanted
from tierbench.runner.progress import RunDisplay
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
        report_on(study, display)
    return study


def report_on(study: Study, display: RunDisplay) -> None:
    """Write a study's results and report, and show its answer."""
    study.save_results()
    display.show_summary(study, study.analysis, study.analysis.write(study.folder))


@contextmanager
def run_jobs(request: StudyRequest, display: RunDisplay) -> Iterator[Study]:
    """Run the jobs that a study still lacks, and yield the study while its folder is still locked."""
    folder = request.folder
    entries = {name: pickled(request.registry.to_send(name)) for name in request.settings.algorithms}
    with using_cache(), ExitStack() as held:
        queue = DatasetQueue(request, display)
        lock_once = cache(lambda: held.enter_context(lock_folder(folder)))

        def run_group(asked: StudyManifest) -> float:
            """Run the jobs whose datasets are ready, and return the seconds for which the average core idled."""
            with ExitStack() as stack:
                executor, machine = _open_executor(request, asked, display, stack)
                if not has_store(folder):
                    executor.check(entries)  # A broken installation leaves no folder behind.
                lock_once()
                earlier = study_in(folder)
                plan = plan_resume(request, earlier, asked)
                if earlier:
                    check_resume(request, earlier, plan, machine)
                    executor.check({job.algorithm: entries[job.algorithm] for batch in plan.left for job in batch})
                store = stack.enter_context(open_store(folder / STORE))
                manifest = save_plan(store, plan)
                study_output(folder).write({SETTINGS: manifest.settings.to_bytes()})
                if batches := queue.take(plan.left):
                    return _execute(executor, batches, entries, store, manifest, request, display, not queue.due)
                derive_ensembles(store, manifest, folder, request.registry.metrics)
                return 0

        try:
            idle_seconds = run_group(queue.prepare_group(0))
            while queue.due:
                idle_seconds = run_group(queue.prepare_group(idle_seconds))
        except KeyboardInterrupt, TierbenchError:
            if queue.taken:
                with suppress(OSError):
                    Study(folder).save_results()
            raise
        study = Study(folder)
        if not display.has_shown_leaderboard:
            display.show_leaderboard(study)
        if not queue.taken:
            display.say("No job is left to run.")
        yield study


def prepare_datasets(settings: Settings, folder: Path, display: RunDisplay) -> list[Dataset]:
    """Read all the datasets that the settings ask for. Of several, one that is unavailable is left out."""
    stored = manifest_in(folder)
    datasets = [data for card in settings.wanted_cards if (data := prepare_wanted(card, settings, stored, display))]
    if not datasets:
        raise no_dataset_error(settings)
    return datasets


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
    is_last_group: bool,
) -> float:
    """Run and record the jobs, and return the seconds for which the average worker had none on its clock."""
    folder, jobs = request.folder, [job for batch in batches for job in batch]
    started, workers, busy_seconds = time.monotonic(), executor.workers, 0.0
    full_left = sum(job.variant.axis is Axis.FULL for job in jobs)

    def finish_full_variants() -> None:
        derive_ensembles(store, manifest, folder, request.registry.metrics)
        if is_last_group:
            display.show_leaderboard(Study(folder))

    if not full_left:
        finish_full_variants()
    with (
        display.running(jobs, manifest, workers) as advance,
        closing(executor.run(batches, entries)) as finished,
    ):
        for job, result in finished:
            busy_seconds += (result.record.seconds or 0) + (result.record.held_out_seconds or 0)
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
    return time.monotonic() - started - busy_seconds / workers


def _keep_earlier_record(earlier: JobRecord | None, result: JobResult) -> JobResult:
    """Keep the score and time of a job that ran again only for its predictions, even if it now passed a limit."""
    if earlier and earlier.status is JobStatus.OK and result.record.score in (None, earlier.score):
        return replace(result, record=earlier).with_held_out(result)
    return result
