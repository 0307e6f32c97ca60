"""Seeds that depend on the run's seed and a name alone, and so not on the order of work."""

import hashlib


def seed_for(run_seed: int, name: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{run_seed}/{name}".encode(), digest_size=8).digest())
