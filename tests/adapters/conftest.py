import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from genbound.tables import ReadOptions
from genbound.tables.stream import Table


@pytest.fixture(scope="session")
def numbers():
    """Three classes, and names with spaces."""
    X, y = make_classification(400, 6, n_informative=4, n_classes=3, flip_y=0.15, random_state=0)
    return pd.DataFrame(X, columns=[f"mean {name}" for name in "abcdef"]), y


@pytest.fixture(scope="session")
def mixed():
    """Categories that a table reader respells: 007 is a number to it, and ? a gap."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": random.normal(size=400).round(3),
            "city": random.choice(["Oslo", "Rome", "?"], 400),
            "code": random.choice(["007", "12", "x9"], 400),
            "floor": random.choice([3, 5, 9], 400),
        }
    )
    points = X.age + (X.city == "?") * 2 - (X.code == "007") * 2 + (X.floor == 5) * 2
    return X, (points > 0.7).to_numpy().astype(int)


@pytest.fixture
def through_csv(tmp_path):
    """A frame as the command line would give it to a model, from a file in another order."""

    def read_back(frame, adapter):
        frame[frame.columns[::-1]].to_csv(tmp_path / "rows.csv", index=False)
        names = list(frame.columns)
        return adapter.read(Table(tmp_path / "rows.csv", {}, {}, ReadOptions(), names), names)[0]

    return read_back
