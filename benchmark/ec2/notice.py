"""EC2's warning that it will take a spot instance back."""

import os
from contextlib import suppress

import requests

METADATA_SERVICE = "http://169.254.169.254"
TIMEOUT_SECONDS = 2


def interruption_is_near() -> bool:
    """Asks the metadata service, with IMDSv2. The two variables that redirect it and turn it off are boto3's."""
    address = os.environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT", "").rstrip("/")
    if not address and os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
        return False
    latest = f"{address or METADATA_SERVICE}/latest"
    with suppress(requests.RequestException), requests.Session() as session:
        session.trust_env = False  # A proxy must not answer for the instance.
        lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
        token = session.put(f"{latest}/api/token", headers=lifetime, timeout=TIMEOUT_SECONDS)
        token.raise_for_status()
        signed = {"X-aws-ec2-metadata-token": token.text}
        return session.get(f"{latest}/meta-data/spot/instance-action", headers=signed, timeout=TIMEOUT_SECONDS).ok
    return False
