import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def _no_warnings(recwarn):
    yield
    assert not recwarn.list


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def independent(rng):
    def make(n=1000):
        frame = pd.DataFrame(rng.normal(size=(n, 5))).add_prefix("x")
        return frame.assign(y=(2 * frame["x0"] + rng.logistic(size=n) > 0).astype(int))

    return make


@pytest.fixture
def panel(rng):
    """People in column `who`, whose rows are alike in features and in label."""

    def make(people, fewest, most):
        who = np.repeat(np.arange(people), rng.integers(fewest, most + 1, people))
        x = rng.normal(size=(people, 6))[who] + 0.4 * rng.normal(size=(len(who), 6))
        score = x[:, 0] + 2 * rng.normal(size=people)[who] + 0.5 * rng.normal(size=len(who))
        return pd.DataFrame(x).add_prefix("x").assign(who=who, y=(score > 0).astype(int))

    return make
