"""What a launch checks before it uploads or spends. The stubs give the answers of botocore's service models."""

import base64
import json
import re
import socket
from fnmatch import fnmatch

import pytest

from tierbench.ec2 import install
from tierbench.ec2.aws import client

pytestmark = pytest.mark.xdist_group("ec2")

STUDY = "card_approval --splits 1 --algorithm naive_bayes --repeats 0"
KAGGLE_STUDY = "house_prices bike_sharing telco_churn --algorithm naive_bayes"
REGION = "eu-west-1"
RULES = "You must accept this competition's rules before you'll be able to download files."


def refused(aws, command):
    """What a launch says as it stops, having changed nothing."""
    aws.requests.clear()
    said = aws(f"launch {command}", status=2).stderr
    assert all(re.search("^(Describe|Get|Head|List|Simulate)|DryRun$", name) for name, _ in aws.requests)
    return said


def offer(aws, *names):
    aws.stubs["DescribeInstanceTypeOfferings"] = lambda _: {
        "InstanceTypeOfferings": [{"InstanceType": name} for name in names]
    }


def own_key(*principals):
    statement = {"Effect": "Allow", "Principal": {"AWS": principals}, "Action": "kms:*", "Resource": "*"}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    return client("kms", REGION).create_key(Policy=policy)["KeyMetadata"]["Arn"]


def encrypt_bucket(aws, key):
    rule = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": key}}
    aws.s3.put_bucket_encryption(Bucket=aws.bucket, ServerSideEncryptionConfiguration={"Rules": [rule]})


@pytest.mark.parametrize("consent", ["--yes", "--dry-run"])
def test_all_problems_are_listed_at_once_with_their_remedies(aws, kaggle, monkeypatch, consent):
    monkeypatch.setenv("KAGGLE_API_TOKEN", "secret")
    aws("setup --kaggle")
    kaggle.refusals["bike-sharing-demand"] = (403, RULES)
    aws.stubs["GetAccountPlanState"] = lambda _: {"accountPlanType": "FREE", "accountPlanStatus": "ACTIVE"}
    aws.stubs["GetServiceQuota"] = lambda _: {"Quota": {"Value": 5.0}}
    aws.stubs["RunInstancesDryRun"] = lambda _: aws.refusal("UnauthorizedOperation")
    aws.deny("scheduler:CreateSchedule", "kms:Decrypt")
    encrypt_bucket(aws, own_key("arn:aws:iam::123456789012:root"))
    said = refused(aws, f"{KAGGLE_STUDY} --instance-type m7a.4xlarge --subnet {aws.subnet()} {consent}")
    expected = [
        "free plan.*paid plan",
        "no route to the internet.*--subnet",
        "may not call scheduler:CreateSchedule.*setup --print",
        "may not use the bucket's key.*bench ec2 setup",
        "16 vCPUs.*on-demand quota.*leaves 5.*L-1216C47A",
        "may not call RunInstances.*setup --print",
        "bike_sharing.*You must accept.*bike-sharing-demand/rules",
    ]
    for pattern, problem in zip(expected, re.findall("(?m)^Problem: (.*)", said), strict=True):
        assert re.search(pattern, problem)
    assert "these 7 problems" in said.splitlines()[-1]


def test_a_check_that_the_user_may_not_make_is_reported_and_stops_nothing(aws):
    denials = {
        "GetAccountPlanState": "AccessDeniedException",
        "GetServiceQuota": "AccessDeniedException",
        "DescribeInstanceTypeOfferings": "UnauthorizedOperation",
        "DescribeRouteTables": "UnauthorizedOperation",
        "SimulatePrincipalPolicy": "AccessDenied",
        "GetBucketEncryption": "AccessDenied",
        "GetEbsDefaultKmsKeyId": "UnauthorizedOperation",
    }
    aws.stubs |= {call: lambda _, code=code: aws.refusal(code) for call, code in denials.items()}
    said = aws(f"launch {STUDY} --yes").stderr
    assert re.findall(r"Not checked: .* \(you may not call (\w+)\)", said) == [*denials]
    assert len(aws.instances()) == 1


def test_the_printed_policy_allows_every_request_of_a_launch(aws):
    key = own_key("123456789012")
    encrypt_bucket(aws, key)
    policy = json.loads(aws("setup --print").stdout)["user_policy"]
    allowed = [action.partition(":")[2] for each in policy["Statement"] for action in each["Action"]]
    aws.requests.clear()
    aws.launch(f"{STUDY} --spot")
    # S3 names some rights otherwise than their requests, and anyone may ask who they are.
    rights = {"HeadBucket": "ListBucket", "ListObjectsV2": "ListBucket", "GetBucketEncryption": "GetEncryption*"}
    calls = {name.removesuffix("DryRun") for name, _ in aws.requests} - {"GetCallerIdentity"}
    assert {"DescribeKey", "RunInstances"} < calls
    assert [call for call in calls if not any(fnmatch(each, rights.get(call, call)) for each in allowed)] == []


@pytest.mark.parametrize(
    ("action", "details", "cause"),
    [
        ("iam:PassRole", {"MissingContextValues": ["aws:MultiFactorAuthPresent"]}, "aws:MultiFactorAuthPresent"),
        ("iam:PassRole", {"OrganizationsDecisionDetail": {"AllowedByOrganizations": False}}, "organization"),
        ("s3:PutObject", {}, "the bucket's policy may"),
    ],
)
def test_a_refusal_of_which_the_simulator_cannot_be_sure_stops_nothing(aws, action, details, cause):
    aws.deny(action, **details)
    assert re.search(f"Not checked: your permissions .*{cause}", aws(f"launch {STUDY} --dry-run").stderr)


def test_an_assumed_role_is_simulated_under_its_full_name(aws):
    role = client("iam").create_role(RoleName="analyst", Path="/team/", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    aws.stubs["GetCallerIdentity"] = lambda _: {"Arn": "arn:aws:sts::123456789012:assumed-role/analyst/monday"}
    aws(f"launch {STUDY} --dry-run")
    assert {each["PolicySourceArn"] for each in aws.calls("SimulatePrincipalPolicy")} == {role}


def test_the_default_type_is_one_that_is_offered_and_fits_the_quota(aws):
    study = "card_approval --algorithm naive_bayes --repeats 1000 --time-limit 1000"
    aws.stubs["GetServiceQuota"] = lambda request: {"Quota": {"Value": 5.0 * (request["QuotaCode"] == "L-34B43A08")}}
    offer(aws, "c7a.16xlarge", "m6i.xlarge", "m6i.16xlarge")
    aws.stubs["DescribeSpotPriceHistory"] = lambda _: {"SpotPriceHistory": [{"SpotPrice": "0.05"}]}
    assert "so it takes m6i.xlarge" in aws(f"launch {study} --spot --yes").stderr
    assert aws.calls("RunInstances")[0]["CpuOptions"] == {"CoreCount": 2, "ThreadsPerCore": 1}
    # That instance now uses four of the five.
    assert "spot quota in eu-west-1 leaves 1" in refused(aws, f"{STUDY} --spot --yes --out another")


def test_a_type_must_be_offered_in_the_subnets_zone(aws):
    offer(aws, "m5.large")
    subnet = aws.subnet(gateway=True)
    assert "eu-west-1a does not offer m7a.large" in refused(aws, f"{STUDY} --subnet {subnet} --instance-type m7a.large")
    assert aws.calls("DescribeInstanceTypeOfferings")[0]["Filters"] == [{"Name": "location", "Values": ["eu-west-1a"]}]
    assert "eu-west-1 has none of the types" in refused(aws, STUDY)
    assert "has no subnet 'subnet-0123abcd'" in refused(aws, f"{STUDY} --subnet subnet-0123abcd")


@pytest.mark.parametrize("nat", [False, True])
def test_the_instance_gets_a_public_address_only_if_its_route_needs_one(aws, nat):
    subnet = aws.subnet(gateway=True, nat=nat)
    aws.launch(f"{STUDY} --subnet {subnet}")
    (instance,) = aws.instances()
    assert instance["SubnetId"] == subnet
    assert bool(instance.get("PublicIpAddress")) != nat
    assert len(aws.calls("CreateSecurityGroupDryRun")) == len(aws.calls("CreateSecurityGroup")) == 1


def test_a_customers_key_must_admit_whoever_uses_it(aws):
    encrypt_bucket(aws, own_key("arn:aws:iam::123456789012:role/another"))
    assert re.search("The bucket .* does not admit .*:role/tierbench-studies", refused(aws, f"{STUDY} --yes"))

    encrypt_bucket(aws, key := own_key("arn:aws:iam::123456789012:root"))
    aws.stubs["GetEbsDefaultKmsKeyId"] = lambda _: {"KmsKeyId": key}
    assert "encryption" not in aws(f"launch {STUDY} --dry-run").stderr
    aws.deny("kms:CreateGrant")
    assert "which encrypts new volumes" in refused(aws, f"{STUDY} --yes")
    client("kms", REGION).disable_key(KeyId=key)
    assert refused(aws, f"{STUDY} --yes").count("is disabled") == 2


def test_the_libraries_must_exist_for_the_instance(aws, program, monkeypatch):
    program("uv")
    name = aws.launch(STUDY)
    aws.end_instances()
    aws.stubs["GetProducts"] = lambda _: {
        "PriceList": [
            json.dumps({"terms": {"OnDemand": {"a": {"priceDimensions": {"b": {"pricePerUnit": {"USD": "1"}}}}}}})
        ]
    }
    assert "Not checked" not in aws(f"resume {name} --dry-run").stderr
    assert "for Linux on arm64" in aws(f"resume {name} --yes --instance-type m7g.large", status=2).stderr

    installed = install._versions()
    monkeypatch.setattr(install, "_versions", lambda: installed | {"xgboost": "99.0"})
    assert re.search("could not install.*xgboost==99.0", refused(aws, f"{STUDY} --yes --out other").splitlines()[-1])


def test_an_index_that_cannot_be_reached_stops_nothing(aws, program, monkeypatch):
    program("uv")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}/simple")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("UV_OFFLINE")
        said = aws(f"launch {STUDY} --dry-run").stderr
    assert "Not checked: the instance's libraries" in said and "secret" not in said


class TestKaggle:
    def test_a_refused_dataset_stops_a_launch_unless_that_is_allowed(self, aws, kaggle, monkeypatch):
        monkeypatch.setenv("KAGGLE_API_TOKEN", "the instance's")
        aws("setup --kaggle")
        monkeypatch.setenv("KAGGLE_API_TOKEN", "this machine's")
        kaggle.refusals = {
            "bike-sharing-demand": (403, "Phone verification required"),
            "telco-customer-churn": (503, ""),
        }
        said = refused(aws, f"{KAGGLE_STUDY} --yes")
        assert "Phone verification required" in said.splitlines()[-1] and "--allow-missing" in said
        assert "Not checked: Kaggle's rules for telco_churn" in said
        assert kaggle.signed == ["Bearer the instance's"] * 3

        name = aws.launch(f"{KAGGLE_STUDY} --allow-missing")
        aws.end_instances()
        assert "bike_sharing" in aws(f"resume {name} --yes", status=2).stderr
        kaggle.refusals["bike-sharing-demand"] = (401, "Unauthenticated")
        assert "does not accept" in aws(f"resume {name} --yes --allow-missing", status=2).stderr
        kaggle.refusals.clear()
        aws(f"resume {name} --yes")

    def test_a_refusal_without_a_code_keeps_its_reason_and_one_that_breaks_off_is_no_answer(self, aws, kaggle):
        launch = "launch telco_churn --algorithm naive_bayes --dry-run"
        kaggle.refusals["telco-customer-churn"] = (403, b'{"message": "It is private"}'.ljust(30))
        assert "(It is private)" in aws(launch, status=2).stderr
        kaggle.refusals["telco-customer-churn"] = (403, b'{"message": "It is')
        assert "Kaggle could not be reached" in aws(launch).stderr

    def test_a_public_dataset_needs_no_credentials(self, aws, kaggle):
        assert "no Kaggle credentials" in aws("setup --kaggle", status=2).stderr
        aws.launch("telco_churn --algorithm naive_bayes")
        assert kaggle.signed == [None]

    def test_credentials_are_found_where_kaggle_keeps_them(self, aws, kaggle, bench, monkeypatch):
        bench.write("kaggle.json", '{"username": "me", "key": "old-key"}')
        aws("setup --kaggle")
        aws("launch house_prices --algorithm naive_bayes --dry-run")
        monkeypatch.setenv("KAGGLE_API_TOKEN", str(bench.write("token.txt", "from-a-file\n")))
        aws("setup --kaggle")
        aws("launch house_prices --algorithm naive_bayes --dry-run")
        assert kaggle.signed == [f"Basic {base64.b64encode(b'me:old-key').decode()}", "Bearer from-a-file"]
