import numpy as np
import pandas as pd
import pytest

from genbound import BoostedRegressor, InputError
from genbound.core.sample import Sample
from genbound.learners.table_model import TableRegressor
from genbound.store.archive import pack, unpack
from genbound.tables import TableEncoder


def sales(n_rows, seed):
    generator = np.random.default_rng(seed)
    days, town = generator.integers(100, size=n_rows), generator.choice(list("abcde"), n_rows)
    size = np.where(generator.random(n_rows) < 0.2, np.nan, generator.random(n_rows))
    dates = (np.datetime64("2024-01-01") + days).astype(str)
    labels = days / 50 + 3 * np.isin(town, ["b", "d"]) + np.nan_to_num(size, nan=-2)
    frame = pd.DataFrame({"day": dates, "town": town, "size": size})
    return Sample(frame, labels, groups=days // 10)


@pytest.fixture(scope="module")
def model():
    return TableRegressor.fit(BoostedRegressor(), sales(400, 0))


def test_it_learns_from_text_dates_and_gaps(model):
    new = sales(200, 1)
    assert np.abs(model.predict(new.features) - new.labels).mean() < 0.1
    assert model.learner.categorical_features.tolist() == [False, True, False]
    assert model.predict(new.features[:0]).shape == (0,)


def test_a_saved_model_predicts_alike_whatever_the_order_of_columns(model):
    loaded = TableRegressor.from_state(unpack(pack(model.to_state())))
    frame = sales(20, 1).features.replace("a", "unseen")
    np.testing.assert_array_equal(loaded.predict(frame.iloc[:, ::-1]), model.predict(frame))
    assert loaded.describe() == model.describe()


def test_a_damaged_state_is_refused(model):
    narrow = TableEncoder.fit(pd.DataFrame({"size": [1.0]})).to_state()
    for damage in ({"encoder": narrow}, {"encoder": None}, {"learner": {}}):
        with pytest.raises(InputError, match="saved field"):
            TableRegressor.from_state(model.to_state() | damage)


def test_a_gap_in_the_labels_is_refused():
    with pytest.raises(InputError):
        TableRegressor.fit(BoostedRegressor(), Sample(sales(2, 0).features, np.array([1, np.nan])))
