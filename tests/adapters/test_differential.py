"""Our count of errors is that of the library's own `predict`, or we refuse and name the column."""

import numpy as np
import pandas as pd
import pytest

import genbound
from genbound import InputError
from genbound.certificate.plan import Plan
from genbound.certificate.records import Roles
from genbound.procedures.outside.files import FileJob
from genbound.sampling.choosing import named
from tests.adapters.libraries import CATEGORIES, MODELS

pytestmark = pytest.mark.filterwarnings("ignore")
N_TRAIN, N_ROWS = 400, 700
AWKWARD = {
    "accents": ["Bern", "Genève", "Köln", "Zürich"],
    "leading zeros": ["04", "007", "12", "4"],
    "floats as text": ["1.0", "1.10", "1.1", "2.50"],
    "long integers": [2**60 + 1, 2**60 + 2, 2**60 + 3],
    "booleans": [True, False],
    "gaps": ["north", "south", np.nan],
    "ordered": [10, 20, 30],
    "percentages": ["5%", "10%", "1,234"],
    "dates": ["2024-01-01", "01/02/2024", "31Oct2024"],
    "markers": ["NA", "?", "None", "EU"],
    "words for truth": ["true", "FALSE", "yes"],
    "spaces and case": [" a", "a", "A", "a  b"],
    "integers with gaps": [1.0, 2.0, np.nan],
    "long digits": ["12345678901234567891", "12345678901234567892"],
    "Japanese": ["京都", "大阪", "東京"],
    "plain": ["red", "green", "blue"],
}
PAIRS = list(zip(list(AWKWARD)[::2], list(AWKWARD)[1::2], strict=True))
# What no reader could know: the types that opaque code wants, and names that XGBoost cut off.
MAY_REFUSE = {
    "own code": {"leading zeros", "floats as text", "markers", "long digits"},
    "xgboost": {"Japanese"},
    "xgboost in a search": {"Japanese"},
}
LIBRARY_REFUSES = {"xgboost": {"booleans", "integers with gaps"}}


def table(kinds, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a b": rng.normal(size=N_ROWS).round(3), "1st": rng.integers(0, 3, N_ROWS)})
    points = X["a b"] / 4 + rng.normal(0, 0.3, N_ROWS)
    for name, kind in zip(CATEGORIES, kinds, strict=True):
        codes = rng.integers(len(AWKWARD[kind]), size=N_ROWS)
        column = pd.Series(AWKWARD[kind]).take(codes).reset_index(drop=True)
        X.insert(rng.integers(X.shape[1] + 1), name, column)
        if kind == "ordered":
            X[name] = pd.Categorical(column, ordered=True)
        points += rng.permutation(np.linspace(-1, 1, len(AWKWARD[kind])))[codes]
    return X, (points > 0).to_numpy().astype(int)


def from_file(trained, y, path):
    rows = trained.rows.assign(y=y)
    (rows.to_csv if path.suffix == ".csv" else rows.to_parquet)(path, index=False)
    plan, columns = Plan(sampling=named(independent=True)), Roles(target="y")
    job = FileJob(plan=plan, table=path, columns=columns, models=[trained.path], allow_pickle=True)
    return job.run()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kinds", PAIRS, ids=" and ".join)
def test_every_library_and_form_counts_the_native_errors(model, kinds, tmp_path):
    kinds = ["plain" if k in LIBRARY_REFUSES.get(model.split()[0], ()) else k for k in kinds]
    X, y = table(kinds, seed=list(MODELS).index(model))
    trained, y = MODELS[model](X, y, N_TRAIN, tmp_path), y[N_TRAIN:]
    expected = {"errors": int(np.sum(trained.predictions != y)), "n": len(y)}
    assert expected["errors"] < len(y) / 4  # else wrong inputs might score alike
    assert genbound.certify(trained.model, trained.rows, y, independent=True).evidence == expected
    assert from_file(trained, y, tmp_path / "rows.parquet").evidence == expected
    doubtful = [n for n, k in zip(CATEGORIES, kinds, strict=True) if k in MAY_REFUSE.get(model, ())]
    try:
        found = from_file(trained, y, tmp_path / "rows.csv").evidence
    except InputError as refusal:
        if not any(repr(name) in str(refusal) for name in doubtful):
            raise
    else:
        assert found == expected
