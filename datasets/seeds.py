"""Seeds that depend on their purpose and on nothing else."""

from hashlib import sha256


def derive_seed(study_seed: int, *purpose: str | int) -> int:
    """A 31-bit seed, which every library accepts."""
    digest = sha256("/".join(map(str, (study_seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1
