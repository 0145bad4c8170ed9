"""The options of `bench ec2 launch` and `bench ec2 resume`."""

from tierbench.utils.options import Options, option

MAX_HOURS = 720


class LaunchOptions(Options):
    """What the user chooses about the instance. The rest follows from the plan."""

    instance_type: str | None = option(
        default=None, metavar="TYPE", help="By default, the plan's choice among those that you can start."
    )
    spot: bool | None = option(default=None, flag="--spot/--on-demand", help="Spot is cheaper, and may be interrupted.")
    max_hours: float | None = option(
        default=None,
        metavar="HOURS",
        help="The deadline: by default, three times the estimate.",
        ge=0.25,
        le=MAX_HOURS,
    )
    disk_gb: int | None = option(default=None, metavar="GB", help="The size of the volume.", ge=8, le=16_384)
    subnet: str | None = option(
        default=None, metavar="ID", help="A subnet that reaches the internet, if not the default VPC's."
    )
    allow_missing: bool = option(default=False, help="Start even if Kaggle refuses some of the datasets.")
    dry_run: bool = option(default=False, help="Check and show the cost, but change nothing.")
    yes: bool = option(default=False, help="Do not ask before spending.")
