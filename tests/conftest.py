import os

import pytest
from hypothesis import settings

# With a worker on each core, a library's own threads only wait for each other.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def still_seed(monkeypatch):
    """The split's seed is the user's own, so that a test can edit rows without moving the split."""
    monkeypatch.setattr("genbound.tables.digest.derived_seed", lambda given, _: given)
