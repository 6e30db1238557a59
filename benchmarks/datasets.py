"""Loaders that the benchmarks share. Each takes the folder that holds the files."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

# Tables from the UCI Machine Learning Repository, as the R packages mlbench and kernlab ship
# them, each saved as NAME.csv: the name, and the column to predict.
TARGETS = {
    "sonar": "Class",
    "ionosphere": "Class",
    "votes": "Class",
    "musk": "Class",
    "breast-cancer": "Class",
    "pima": "diabetes",
    "vehicle": "Class",
    "dna": "Class",
    "spam": "type",
    "satellite": "classes",
    "letter": "lettr",
    "shuttle": "Class",
}
# Business tables from the R packages ISLR and modeldata, which shaped no setting of the classifier.
BUSINESS = {"real/default": "default", "real/caravan": "Purchase", "real/churn": "churn"}
NUMBERS = {
    "real/concrete": "compressive_strength",
    "real/ames": "Sale_Price",
    "real/deliveries": "time_to_delivery",
    "real/diamonds": "price",
}
REVIEWS = {"real/food-reviews": "score"}
NOT_FEATURES = {"breast-cancer": ["Id"]}


def table_path(folder: str | Path, name: str) -> Path:
    return Path(folder) / f"{name}.csv"


def load_table(folder: str | Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The features and labels of one of the tables above, in the file's order."""
    frame = pd.read_csv(table_path(folder, name)).drop(columns=NOT_FEATURES.get(name, []))
    labels = frame.pop((TARGETS | BUSINESS | NUMBERS | REVIEWS)[name]).to_numpy()
    return frame, labels


def load_idx(folder: str | Path, part: str = "train") -> tuple[np.ndarray, np.ndarray]:
    """The images [row, y, x] and labels of an MNIST-style folder; `part` is "train" or "t10k"."""
    return (
        _read_idx(Path(folder) / f"{part}-images-idx3-ubyte.gz"),
        _read_idx(Path(folder) / f"{part}-labels-idx1-ubyte.gz"),
    )


def nested_spheres(n_rows: int, n_features: int = 50, seed: int = 0) -> tuple[np.ndarray, ...]:
    """Normal features, labelled by whether the first ten lie outside their median radius."""
    X = np.random.default_rng(seed).standard_normal((n_rows, n_features))
    return X, (np.square(X[:, :10]).sum(axis=1) > 9.34).astype(int)


def _read_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)
