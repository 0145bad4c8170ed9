"""All that can be checked before anything is uploaded or spent."""

from collections.abc import Callable, Mapping

from tierbench.ec2 import account, hardware, iam, instances, kaggle, network, permissions
from tierbench.ec2.bucket import Ec2Run, RunFolder
from tierbench.ec2.checklist import Checklist
from tierbench.ec2.resolve import check_resolves
from tierbench.errors import TierbenchError
from tierbench.estimating.prices import InstanceType
from tierbench.utils.terminal import Terminal


class Preflight:
    """Making one checks the account, which tells what can be started. `approve` then checks the run itself."""

    def __init__(self, run_folder: RunFolder, subnet: str | None, spot: bool, terminal: Terminal) -> None:
        self._run_folder, self._checks = run_folder, Checklist(terminal.say)
        checks, bucket, region = self._checks, run_folder.bucket, run_folder.region
        checks.optional("the account's plan", account.check_plan)
        self.free_vcpus = checks.optional("the vCPU quota", lambda: account.free_vcpus(region, spot))

        subnets = checks.required(lambda: network.subnets_of(region, subnet))
        zone = subnets[0]["AvailabilityZone"] if subnets and subnet else None
        self.place: str = zone or region
        self._offered = checks.optional("the region's types", lambda: hardware.offered_types(region, zone))
        self.needs_public_address = bool(
            subnets and checks.optional("the subnet's route", lambda: network.check_route(region, subnet))
        )

        wanted = iam.instance_role(bucket), iam.deadline_role()
        if roles := checks.required(lambda: [iam.arn_of(role, bucket) for role in wanted]):
            checks.optional("your permissions", lambda: permissions.check_user(run_folder, roles[1]))
            checks.optional("the bucket's encryption", lambda: permissions.check_bucket_key(run_folder, roles[0]))
        checks.optional("the volume's encryption", lambda: permissions.check_volume_key(run_folder))
        self._is_set_up = bool(subnets and roles)

    def can_start(self, instance: InstanceType, most_vcpus: int | None = None) -> bool:
        is_offered = self._offered is None or instance.name in self._offered
        return is_offered and (most_vcpus is None or instance.vcpus <= most_vcpus)

    def approve(
        self,
        plan_run: Callable[[], Ec2Run],
        environment: Mapping[str, bytes],
        kaggle_sources: Mapping[str, str],
        allow_missing: bool,
    ) -> Ec2Run:
        """Return the run that `plan_run` gives, or raise an error after naming every problem that was found."""
        checks, run_folder = self._checks, self._run_folder
        if run := checks.required(plan_run):
            checks.required(lambda: self._check_type(run))
            if self._is_set_up:
                checks.required(lambda: instances.check_start(run_folder, run))
            architecture = hardware.architecture_of(run.instance_type, run.region)
            checks.optional("the instance's libraries", lambda: check_resolves(environment, run.python, architecture))
        if kaggle_sources:
            self._check_kaggle(kaggle_sources, allow_missing)
        checks.conclude()
        assert run
        return run

    def _check_type(self, run: Ec2Run) -> None:
        instance, free = hardware.describe(run.instance_type, run.region), self.free_vcpus
        if not self.can_start(instance):
            raise TierbenchError(f"{self.place} does not offer {instance.name}. Choose another --instance-type.")
        if not account.STANDARD_FAMILY.match(instance.name):
            self._checks.not_checked("the vCPU quota", f"the family of {instance.name} has its own")
        elif not self.can_start(instance, free):
            market = "spot" if run.spot else "on-demand"
            raise TierbenchError(
                f"{instance.name} has {instance.vcpus} vCPUs, and your {market} quota in {run.region} leaves {free}. "
                + account.raise_quota(run.region, run.spot)
            )

    def _check_kaggle(self, sources: Mapping[str, str], allow_missing: bool) -> None:
        checks = self._checks
        answers = checks.optional("Kaggle's rules", lambda: kaggle.refusals(sources, self._run_folder))
        refusals, unknown = answers or ({}, {})
        for name, cause in unknown.items():
            checks.not_checked(f"Kaggle's rules for {name}", cause)
        for name, cause in refusals.items():
            if allow_missing and len(refusals) < len(sources):
                checks.say(f"The run will lack {name}. {cause}")
            else:
                checks.problems.append(f"{name}: {cause}")
        if 0 < len(refusals) < len(sources) and not allow_missing:
            checks.say("--allow-missing would start the run without the datasets that Kaggle refuses.")
