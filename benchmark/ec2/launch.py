"""Launching and resuming a run: check all that can be checked, state the cost, ask, and only then spend."""

import math
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import typer

from tierbench.ec2 import hardware, instances
from tierbench.ec2.bucket import PAYLOAD, Ec2Run, RunFolder, region_of
from tierbench.ec2.install import is_environment_file
from tierbench.ec2.options import MAX_HOURS, LaunchOptions
from tierbench.ec2.payload import payload_of
from tierbench.ec2.preflight import Preflight
from tierbench.ec2.status import ending_of, stop
from tierbench.errors import TierbenchError
from tierbench.estimating.cost import StudyEstimate, estimate_study
from tierbench.estimating.plan import Plan, money
from tierbench.estimating.prices import Price, listed_types
from tierbench.runner.progress import RunDisplay
from tierbench.study.command import StudyRequest
from tierbench.utils.formatting import format_bytes

# Estimates are good to a factor of two, on a machine of unknown speed.
DEADLINE_FACTOR = 3
MAX_USED_ATTEMPTS = 100


def launch_run(request: StudyRequest, bucket: str, options: LaunchOptions) -> None:
    display = RunDisplay()
    region, folder = region_of(bucket), request.folder
    payload = payload_of(request.settings)
    run_folder = RunFolder(bucket, payload.run_name(folder), region)
    if (earlier := run_folder.run()) and _is_running(run_folder, earlier, display):
        return
    _refuse_second_launch(run_folder, earlier)
    estimate = estimate_study(request, display, from_scratch=True)
    kaggle = {card.name: card.source for card in request.settings.wanted_cards if card.source.startswith("kaggle:")}
    preflight = Preflight(run_folder, options.subnet, bool(options.spot), display)

    def plan_run() -> Ec2Run:
        machine = hardware.describe(options.instance_type or _choose_type(estimate, preflight, display), region)
        on_demand = hardware.price_of(machine.name, region)
        price = hardware.spot_price(machine.name, region, on_demand) if options.spot else on_demand
        plan = Plan.for_instance(estimate, machine, price)
        if not plan.has_the_memory:
            needed = format_bytes(estimate.memory(1))
            raise TierbenchError(f"A job needs about {needed}, too much for {machine.name}. Choose a larger type.")
        run = Ec2Run(
            name=run_folder.name,
            folder_name=folder.resolve().name,
            options=_run_flags(request),
            python=f"python3.{sys.version_info.minor}",
            region=region,
            subnet=None,
            instance_type=machine.name,
            image=hardware.latest_image(machine.name, region),
            disk_gb=plan.disk_gb,
            spot=False,
            minutes=60 * min(math.ceil(DEADLINE_FACTOR * plan.instance_seconds / 3600), MAX_HOURS),
            needs_kaggle=bool(kaggle),
            kaggle_sources=kaggle,
            public_address=preflight.needs_public_address,
        )
        run = _with_options(options, run)
        upload = {"Upload": f"{len(payload.files):,} files, {format_bytes(payload.size)}, to {run_folder}"}
        display.show_facts(replace(plan, disk_gb=run.disk_gb).facts() | upload | _cost_limits(run, on_demand))
        if plan.instance_seconds > 60 * run.minutes:
            display.say("The deadline is likely to come first. `bench ec2 resume` then continues the study.")
        return run

    environment = {name: each for name, each in payload.files.items() if isinstance(each, bytes)}
    run = preflight.approve(plan_run, environment, kaggle, options.allow_missing)
    if _user_agrees(options, display):
        payload.upload(run_folder)
        _start(run_folder, run, display)


def resume_run(run_folder: RunFolder, earlier: Ec2Run, options: LaunchOptions, flags: list[str]) -> None:
    display, region = RunDisplay(), earlier.region
    if _is_running(run_folder, earlier, display):
        return
    ending = ending_of(run_folder, earlier)
    if ending == "finished" and "--retry-failed" not in flags:
        raise TierbenchError(f"{earlier.name} has finished. `bench ec2 pull` downloads it.")
    wanted = _with_options(options, earlier)
    preflight = Preflight(run_folder, wanted.subnet, wanted.spot, display)

    def plan_run() -> Ec2Run:
        old, new = earlier.instance_type, hardware.describe(options.instance_type or earlier.instance_type, region).name
        same_image = hardware.architecture_of(new, region) == hardware.architecture_of(old, region)
        changes = {
            # An attempt that EC2 did not confirm keeps its number, and so its token, in case it did start.
            "attempt": earlier.attempt + (ending != "not started"),
            "instance": None,
            "options": tuple(dict.fromkeys([*earlier.options, *flags, *["--mix-machines"] * (new != old)])),
            "instance_type": new,
            "image": earlier.image if same_image else hardware.latest_image(new, region),
            "public_address": preflight.needs_public_address,
        }
        run = wanted.model_copy(update=changes)
        instance = f"{new}{', spot' if run.spot else ''}, with the image {run.image}"
        display.show_facts({"Instance": instance} | _cost_limits(run, hardware.price_of(new, region)))
        if new != old:
            display.say(f"Finished jobs keep their times from {old}, so the study mixes machines.")
        return run

    names = filter(is_environment_file, run_folder.names(PAYLOAD))
    environment = {name: run_folder.read(PAYLOAD + name) or b"" for name in names}
    run = preflight.approve(plan_run, environment, earlier.kaggle_sources, options.allow_missing)
    if _user_agrees(options, display):
        _start(run_folder, run, display)


def _choose_type(estimate: StudyEstimate, preflight: Preflight, display: RunDisplay) -> str:
    """Return the plan's choice among the types that are offered, within the quota unless memory rules that out."""
    plans = [
        Plan.recommended(estimate, types)
        for most_vcpus in (preflight.free_vcpus, None)
        for listed in (listed_types(), listed_types(with_fallbacks=True))
        if (types := {each: price for each, price in listed.items() if preflight.can_start(each, most_vcpus)})
    ]
    if not plans:
        raise TierbenchError(f"{preflight.place} has none of the types that a plan lists. Choose an --instance-type.")
    chosen = next((plan for plan in plans if plan.has_the_memory), plans[-1]).instance
    if chosen != (best := Plan.recommended(estimate).instance):
        cause = "is beyond your vCPU quota" if preflight.can_start(best) else f"is not offered in {preflight.place}"
        display.say(f"The plan's {best.name} {cause}, so it takes {chosen.name}.")
    return chosen.name


def _with_options(options: LaunchOptions, run: Ec2Run) -> Ec2Run:
    minutes = options.max_hours and round(60 * options.max_hours)
    chosen = {"spot": options.spot, "minutes": minutes, "disk_gb": options.disk_gb, "subnet": options.subnet}
    return run.model_copy(update={name: value for name, value in chosen.items() if value is not None})


def _user_agrees(options: LaunchOptions, display: RunDisplay) -> bool:
    if options.dry_run:
        display.say("This was a dry run: nothing was uploaded or started.")
        return False
    if not (options.yes or sys.stdin.isatty()):
        raise TierbenchError("Nothing was started, since there is no terminal to ask at. Add --yes to start it.")
    return options.yes or typer.confirm("Start the instance?", abort=True, err=True)


def _is_running(run_folder: RunFolder, run: Ec2Run, display: RunDisplay) -> bool:
    for instance in instances.billed_for(run_folder):
        if instance.state not in instances.LIVE_STATES:
            raise TierbenchError(f"The instance of {run.name} is {instance.state}. Wait, or use `bench ec2 stop`.")
        if not run.instance:
            _register_instance(run_folder, run, instance)
        display.say(f"{run.name} is already running, on {instance.id}. No other instance was started.")
        return True
    return False


def _refuse_second_launch(run_folder: RunFolder, earlier: Ec2Run | None) -> None:
    if earlier and ((ending := ending_of(run_folder, earlier)) != "not started" or earlier.attempt > 1):
        raise TierbenchError(
            f"This study was launched as {run_folder.name}, whose state is: {ending}. "
            "Use `bench ec2 pull` or `bench ec2 resume`, or launch it again with another --out."
        )
    # The code or the data may have changed since a first try.
    for each in instances.billed_in(run_folder.region):
        if each.state != "shutting-down" and each.run.rpartition("-")[0] == run_folder.name.rpartition("-")[0]:
            raise TierbenchError(f"{each.run} is running for the same folder. Stop it, or choose another --out.")


def _start(run_folder: RunFolder, run: Ec2Run, display: RunDisplay) -> None:
    with _defer_signals() as held:
        # EC2 remembers an attempt's token for longer than its instance, and than a run that was deleted from S3.
        for attempt in range(run.attempt, run.attempt + MAX_USED_ATTEMPTS):
            run_folder.save(run := run.model_copy(update={"attempt": attempt}))
            if instance := instances.start(run_folder, run):
                break
        else:
            raise TierbenchError(f"EC2 has already seen every attempt of {run.name}. Launch it with another --out.")
        _register_instance(run_folder, run, instance)
        if signal.SIGINT in held:
            stop(instance)
            raise TierbenchError(f"Interrupted, so {instance.id} was terminated. To go on: bench ec2 resume {run.name}")
    display.show_facts({"Run": run.name, "Started": instance.id})
    display.say(f"This machine is no longer needed. Follow the run with: bench ec2 status --bucket {run_folder.bucket}")


@contextmanager
def _defer_signals() -> Iterator[list[int]]:
    """Hold back Ctrl-C and the like, so that no instance is left without its deadline. Yield the signals that came."""
    held: list[int] = []
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = {each: signal.signal(each, lambda number, _: held.append(number)) for each in signals}
    try:
        yield held
    finally:
        for each, handler in earlier.items():
            signal.signal(each, handler)


def _register_instance(run_folder: RunFolder, run: Ec2Run, instance: instances.Instance) -> None:
    instances.enforce_deadline(instance, run.minutes)
    run_folder.save(run.model_copy(update={"instance": instance.id}))


def _cost_limits(run: Ec2Run, price: Price) -> dict[str, str]:
    max_cost = price.total(60 * (run.minutes + instances.GRACE_MINUTES + 1), run.disk_gb)
    return {
        "Deadline": f"the instance terminates after {run.minutes / 60:g} h at the latest",
        "At most": f"{money(max_cost)}, besides S3 and tax, at ${price.hourly:.4f} an hour {price.source}",
    }


def _run_flags(request: StudyRequest) -> tuple[str, ...]:
    flags = [f"--{name.replace('_', '-')}" for name, value in vars(request.options).items() if value is True]
    return (*flags, *([f"--jobs={request.options.jobs}"] if request.options.jobs else []))
