"""What `bench ec2` asks of AWS. Stubs stand in for what moto ignores."""

import base64
import json
import re
import shutil
import signal
from datetime import UTC, datetime, timedelta
from io import StringIO

import pytest
from botocore.exceptions import ReadTimeoutError

import tierbench
from tierbench.ec2 import instances
from tierbench.ec2.aws import client, partition

pytestmark = pytest.mark.xdist_group("ec2")

STUDY = "card_approval --splits 1 --algorithm naive_bayes --repeats 0"
REGION = "eu-west-1"


class Terminal(StringIO):
    def isatty(self):
        return True


def products(request):
    dollars = "0.1" if {"Type": "TERM_MATCH", "Field": "volumeApiName", "Value": "gp3"} in request["Filters"] else "2"
    offer = {"priceDimensions": {"rate": {"pricePerUnit": {"USD": dollars}}}}
    return {"PriceList": [json.dumps({"terms": {"OnDemand": {"offer": offer}}})]}


def test_the_instance_has_no_open_port_one_thread_a_core_and_a_deadline(aws):
    aws.stubs["GetProducts"] = products
    aws.launch(STUDY, "--instance-type", "m6i.2xlarge", "--max-hours", 2)
    (sent,), (instance,) = aws.calls("RunInstances"), aws.instances()
    assert sent["InstanceInitiatedShutdownBehavior"] == "terminate"
    assert sent["CpuOptions"] == {"CoreCount": 4, "ThreadsPerCore": 1}
    assert sent["MetadataOptions"]["HttpTokens"] == "required"
    assert "KeyName" not in sent
    (disk,) = sent["BlockDeviceMappings"]
    assert disk["DeviceName"] == instance["RootDeviceName"]
    assert disk["Ebs"]["Throughput"] == 125
    assert disk["Ebs"]["Encrypted"] and disk["Ebs"]["DeleteOnTermination"]
    (group,) = aws.ec2.describe_security_groups(GroupIds=sent["SecurityGroupIds"])["SecurityGroups"]
    assert group["IpPermissions"] == []
    schedule = client("scheduler", REGION).get_schedule(Name=f"tierbench-{instance['InstanceId']}")
    assert schedule["ScheduleExpression"] == f"at({instance['LaunchTime'] + timedelta(minutes=125):%Y-%m-%dT%H:%M:%S})"
    assert json.loads(schedule["Target"]["Input"]) == {"InstanceIds": [instance["InstanceId"]]}


def test_user_data_holds_no_secret_and_none_of_the_users_text(aws, bench, customers, monkeypatch):
    monkeypatch.setenv("KAGGLE_API_TOKEN", "a-kaggle-secret")
    table = bench.write("q3 $(sales).csv", customers().rename(columns={"y": "won; `lost`"}))
    aws.launch("--algorithm naive_bayes --repeats 0", table, "--target", "won; `lost`", "--out", "it's $HOME")
    found = aws.ec2.describe_instance_attribute(InstanceId=aws.instances()[0]["InstanceId"], Attribute="userData")
    script = base64.b64decode(found["UserData"]["Value"]).decode()
    assert len(script.encode()) < 16_384
    assert re.search(r"^remote=s3://studies-\d+/tierbench/it-s-home-[0-9a-f-]{11}$", script, re.MULTILINE)
    assert not any(text in script for text in ("sales", "lost", "secret", "dummy"))


def test_nothing_is_started_on_a_dry_run_or_without_consent(aws):
    aws.requests.clear()
    shown = aws(f"launch {STUDY} --instance-type m7a.xlarge --max-hours 10 --disk-gb 100 --dry-run").stdout
    # 10.1 hours of the instance, its address and its volume of 400 MiB/s.
    assert "At most:  $2.68" in shown and "price list of 2026-02-09" in shown
    assert "--yes" in aws(f"launch {STUDY}", status=2).stderr
    assert all(re.search("^(Describe|Get|Head|List|Simulate)|DryRun$", name) for name, _ in aws.requests)


@pytest.mark.parametrize(("answer", "started"), [("y", 1), ("n", 0)])
def test_it_asks_at_a_terminal(aws, monkeypatch, answer, started):
    monkeypatch.setattr("sys.stdin", Terminal(f"{answer}\n"))
    assert "Start the instance?" in aws(f"launch {STUDY}", status=1 - started).stderr
    assert len(aws.instances()) == started


def test_prices_come_from_aws_when_it_answers(aws):
    aws.stubs["GetProducts"] = products
    aws.stubs["DescribeSpotPriceHistory"] = lambda _: {"SpotPriceHistory": [{"SpotPrice": "0.5"}, {"SpotPrice": "0.7"}]}
    shown = aws(f"launch {STUDY} --instance-type m6i.large --spot --max-hours 1 --disk-gb 20 --yes").stdout
    today = datetime.now(UTC).date()
    assert f"$0.7000 an hour spot in {REGION}, from its price history on {today}" in shown
    assert f"$2.21, besides S3 and tax, at $2.0000 an hour on demand in {REGION}, from the AWS Pricing API" in shown
    assert aws.calls("RunInstances")[0]["InstanceMarketOptions"]["SpotOptions"]["SpotInstanceType"] == "one-time"


def test_a_second_launch_finds_the_first(aws):
    name = aws.launch(STUDY)
    assert "already running" in aws(f"launch {STUDY} --yes --instance-type m7a.4xlarge").stderr
    assert "already running" in aws(f"resume {name} --yes").stderr
    assert "the same folder" in aws(f"launch {STUDY} --yes --seed 1", status=2).stderr
    aws.end_instances()
    assert "bench ec2 resume" in aws(f"launch {STUDY} --yes", status=2).stderr
    assert len(aws.calls("RunInstances")) == 1


def test_a_launch_whose_answer_was_lost_repeats_its_request(aws):
    def time_out(_):
        raise ReadTimeoutError(endpoint_url="ec2")

    aws.stubs["RunInstances"] = time_out
    aws(f"launch {STUDY} --yes", status=2)
    del aws.stubs["RunInstances"]
    name = aws.launch(STUDY)
    aws(f"stop {name}")
    aws(f"resume {name} --yes")
    lost, repeated, resumed = aws.calls("RunInstances")
    assert lost == repeated and len(lost["ClientToken"]) <= 64
    assert resumed["ClientToken"] != lost["ClientToken"]


def test_resuming_keeps_the_type_and_the_image(aws):
    name = aws.launch(STUDY, "--instance-type", "r7a.xlarge")
    aws.end_instances()
    aws.stubs["GetParameter"] = lambda _: {"Parameter": {"Value": "ami-of-next-month"}}
    aws(f"resume {name} --yes --disk-gb 200")
    first, second = aws.calls("RunInstances")
    assert (second["InstanceType"], second["ImageId"]) == ("r7a.xlarge", first["ImageId"])
    assert second["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] == 200
    assert second["BlockDeviceMappings"][0]["Ebs"]["Throughput"] == 750


def test_resuming_on_another_type_mixes_machines(aws):
    name = aws.launch(STUDY, "--instance-type", "c7a.large")
    aws.end_instances()
    assert "one speed" in aws(f"resume {name} --yes --instance-type t3.large", status=2).stderr
    assert "mixes machines" in aws(f"resume {name} --yes --instance-type r6i.xlarge").stderr
    first, second = aws.calls("RunInstances")
    assert (second["InstanceType"], second["ImageId"]) == ("r6i.xlarge", first["ImageId"])
    assert aws.open(name)[1].options == ("--mix-machines",)


@pytest.mark.parametrize("code", ["IdempotentInstanceTerminated", "IdempotentParameterMismatch"])
def test_a_used_token_gives_way_to_the_next(aws, code):
    answers = iter([aws.refusal(code), aws.refusal(code), None])
    aws.stubs["RunInstances"] = lambda _: next(answers)
    _, run = aws.open(aws.launch(STUDY))
    assert len({each["ClientToken"] for each in aws.calls("RunInstances")}) == run.attempt == 3
    assert [each["InstanceId"] for each in aws.instances()] == [run.instance]


def test_a_used_token_whose_instance_lives_starts_no_other(aws):
    def another_launch_was_quicker(request):
        del aws.stubs["RunInstances"]
        aws.ec2.run_instances(**request)
        return aws.refusal("IdempotentParameterMismatch")

    aws.stubs["RunInstances"] = another_launch_was_quicker
    _, run = aws.open(aws.launch(STUDY))
    assert [each["InstanceId"] for each in aws.instances()] == [run.instance]
    assert run.attempt == 1


@pytest.mark.parametrize(
    ("code", "message", "remedy"),
    [
        ("VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit", "L-1216C47A"),
        ("InvalidParameterCombination", "The specified instance type is not eligible for Free Tier.", "paid plan"),
        ("InsufficientInstanceCapacity", "We currently do not have sufficient capacity", "Try later"),
    ],
)
def test_a_refusal_to_start_comes_with_its_remedy(aws, code, message, remedy):
    aws.stubs["RunInstances"] = lambda _: aws.refusal(code, message)
    assert remedy in aws(f"launch {STUDY} --yes", status=2).stderr.splitlines()[-1]


def test_a_new_profile_and_a_new_group_are_waited_for(aws, monkeypatch):
    monkeypatch.setattr(instances, "SECONDS_BETWEEN_TRIES", (0, 0))
    unknown_profile = aws.refusal("InvalidParameterValue", "Invalid IAM Instance Profile name")
    answers = iter([unknown_profile, aws.refusal("InvalidGroup.NotFound"), None])
    aws.stubs["RunInstances"] = lambda _: next(answers)
    aws.launch(STUDY)
    assert len(aws.instances()) == 1


def test_an_instance_without_a_deadline_is_terminated(aws):
    aws.stubs["CreateSchedule"] = lambda _: aws.refusal("AccessDeniedException")
    assert "was terminated" in aws(f"launch {STUDY} --yes", status=2).stderr
    assert [each["State"]["Name"] for each in aws.instances()] == ["terminated"]


@pytest.mark.parametrize(
    ("how", "status", "state"),
    [(signal.SIGINT, 2, "terminated"), (signal.SIGTERM, 0, "running"), (signal.SIGHUP, 0, "running")],
)
def test_a_signal_cannot_come_between_an_instance_and_its_deadline(aws, how, status, state):
    earlier = signal.signal(how, signal.default_int_handler)
    aws.stubs["CreateSchedule"] = lambda _: signal.raise_signal(how)
    try:
        aws(f"launch {STUDY} --yes", status=status)
    finally:
        assert signal.signal(how, earlier) is signal.default_int_handler
    (instance,) = aws.instances()
    assert instance["State"]["Name"] == state
    assert client("scheduler", REGION).get_schedule(Name=f"tierbench-{instance['InstanceId']}")["State"] == "ENABLED"


def test_the_instance_gets_a_study_file_that_it_accepts(aws, bench):
    limits = "repeats = 2\nrepeat_limits = { card_approval = 0, used_car_price = 1 }"
    bench.write("uneven.toml", f'datasets = ["card_approval", "used_car_price", "worker_wage"]\n{limits}')
    remote, _ = aws.open(aws.launch("--study uneven.toml --only regression --algorithm naive_bayes"))
    shipped = bench.write("shipped.toml", remote.read("payload/study.toml").decode())
    assert tierbench.plan(study=shipped, quiet=True).jobs == 5 + 9


def test_status_and_stop_need_no_bucket(aws):
    name = aws.launch(STUDY)
    assert re.search(rf"{name} +running .* in {REGION}", aws("status", bucket=False).stdout)
    aws(f"stop {name}", bucket=False)
    after = aws("status")
    assert re.search(rf"{name} +stopped", after.stdout) and "No instance" in after.stderr
    aws.stubs["DescribeInstances"] = lambda _: aws.refusal("UnauthorizedOperation")
    blind = aws("status", status=1).stderr
    assert "could not be searched" in blind and "No instance" not in blind


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"launch {STUDY} --instance-type t3.large", "one speed"),
        (f"launch {STUDY} --instance-type m7i-flex.large", "one speed"),
        (f"launch {STUDY} --instance-type m7a.huge", "no instance type"),
        (f"launch {STUDY} --instance-type m5.large", "cannot be stated"),
        (f"launch {STUDY} --max-hours 0", "Max hours"),
        (f"launch {STUDY} --max-hours nan", "Max hours"),
        (f"launch {STUDY} --target absent", "absent"),
        ("launch house_prices --algorithm naive_bayes --yes", "--kaggle"),
        ("logs absent", "no run"),
        ("stop absent", "No instance"),
    ],
)
def test_bad_input_starts_nothing(aws, command, cause):
    assert cause in aws(command, status=2).stderr.splitlines()[-1]
    assert not aws.calls("RunInstances")


def test_a_bucket_must_exist_and_be_set_up(aws):
    assert "not a bucket name" in aws("setup --bucket s3://studies", status=2, bucket=False).stderr
    assert "no bucket 'absent'" in aws("setup --bucket absent", status=2, bucket=False).stderr
    aws.s3.create_bucket(Bucket="bare", CreateBucketConfiguration={"LocationConstraint": REGION})
    assert "bench ec2 setup" in aws(f"launch {STUDY} --yes --bucket bare", status=2, bucket=False).stderr


def test_setup_creates_what_it_prints(aws):
    aws("setup")
    aws.requests.clear()
    printed = json.loads(aws("setup --print").stdout)
    assert not aws.requests
    for role in printed["roles"]:
        made = client("iam").get_role_policy(RoleName=role["name"], PolicyName="tierbench")
        assert made["PolicyDocument"] == role["policy"]
    assert {each["Resource"] for each in printed["roles"][0]["policy"]["Statement"]} == {
        f"arn:aws:s3:::{aws.bucket}/tierbench/*",
        f"arn:aws:s3:::{aws.bucket}",
        "arn:aws:ssm:*:*:parameter/tierbench/kaggle-token",
        "arn:aws:kms:*:*:key/*",
    }
    (keys,) = [each for each in printed["roles"][0]["policy"]["Statement"] if "kms:Decrypt" in each["Action"]]
    assert keys["Condition"]["StringLike"] == {
        "kms:ViaService": "s3.*.amazonaws.com",
        "kms:EncryptionContext:aws:s3:arn": [f"arn:aws:s3:::{aws.bucket}/tierbench/*", f"arn:aws:s3:::{aws.bucket}"],
    }


def test_policies_name_the_partition_of_the_users_region(aws, monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-gov-west-1")
    partition.cache_clear()
    assert set(re.findall(r"arn:([\w-]+):", aws("setup --print").stdout)) == {"aws-us-gov"}


def test_a_kaggle_token_travels_only_as_an_encrypted_parameter(aws, kaggle, monkeypatch):
    monkeypatch.setenv("KAGGLE_API_TOKEN", "a-kaggle-secret")
    aws("setup --kaggle")
    aws.launch("house_prices --algorithm naive_bayes")
    holders = [(name, sent.get("Type")) for name, sent in aws.requests if "a-kaggle-secret" in repr(sent)]
    assert holders == [("PutParameter", "SecureString")]


def test_only_the_files_that_a_study_reads_are_uploaded(aws, bench, customers):
    bench.write("folder/customers.csv", customers())
    bench.write("folder/salaries.csv", customers(seed=1))
    remote, _ = aws.open(aws.launch("folder --file customers.csv --target y --algorithm naive_bayes"))
    assert list(remote.names("payload/inputs/")) == [str(bench.folder / "folder/customers.csv").lstrip("/")]


@pytest.fixture(scope="module")
def study(module_bench):
    module_bench(f"run {STUDY} --out made")
    return module_bench.folder / "made"


class TestPull:
    @pytest.fixture
    def remote(self, aws, study):
        remote, _ = aws.open(aws.launch(STUDY))
        for path in filter(lambda path: path.is_file(), study.rglob("[!.]*")):
            remote.upload(f"study/{path.relative_to(study)}", path)
        return remote

    def test_a_local_study_is_never_replaced(self, aws, remote, bench):
        bench(f"run {STUDY}")
        before = (bench.folder / "results/card_approval/study.sqlite").read_bytes()
        assert "not this run's" in aws(f"pull {remote.name}", status=2).stderr
        assert (bench.folder / "results/card_approval/study.sqlite").read_bytes() == before

    def test_other_files_are_never_replaced(self, aws, remote, bench, study):
        mine = bench.write("out/results.csv", "mine")
        aws(f"pull {remote.name} --out out", status=2)
        assert mine.read_text() == "mine"
        shutil.copytree(study, "again")
        notes = bench.write("again/notes.txt", "mine")
        remote.write("study/notes.txt", b"theirs")
        aws(f"pull {remote.name} --out again")
        assert notes.read_text() == "mine"

    def test_nothing_lands_outside_the_folder(self, aws, remote, bench):
        listing = [
            {"Key": f"tierbench/{remote.name}/study/{name}"} for name in ("study.sqlite", "tables/../../out.txt")
        ]
        aws.stubs["ListObjectsV2"] = lambda _: {"Contents": listing}
        assert "no place inside" in aws(f"pull {remote.name} --out out", status=2).stderr
        assert [path.name for path in bench.folder.rglob("[!.]*")] == ["out"]
