import copy
import json

import numpy as np
import pandas as pd
import pytest

from genbound import AdaBoostClassifier, InputError

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"size": RNG.normal(size=60), "kind": RNG.choice(["a", "b", "c"], 60)})
CODES = RNG.integers(2, size=60)


def only_json_and_numbers(state):
    def numbers(array):
        assert array.dtype.kind in "biuf"
        return array.tolist()

    return json.dumps(state, allow_nan=False, default=numbers)


@pytest.mark.parametrize(
    "labels",
    [[3, 7], [False, True], [1.0, 2.0], ["no", "yes"], np.array(["no", "yes"], object)],
)
def test_round_trip(labels):
    model = AdaBoostClassifier(np.int64(9), max_depth=2).fit(FRAME, np.asarray(labels)[CODES])
    restored = AdaBoostClassifier.from_state(model.to_state())
    assert only_json_and_numbers(restored.to_state()) == only_json_and_numbers(model.to_state())
    assert restored.get_params() == model.get_params()
    np.testing.assert_array_equal(restored.predict(FRAME), model.predict(FRAME), strict=True)
    np.testing.assert_array_equal(restored.predict_proba(FRAME), model.predict_proba(FRAME))


@pytest.mark.parametrize("X", [[[0], [1], [2], [3]], [[0]] * 4])
def test_perfect_and_useless_models_save_as_strict_json(X):
    model = AdaBoostClassifier().fit(X, [0, 0, 1, 1])
    only_json_and_numbers(model.to_state())
    assert (AdaBoostClassifier.from_state(model.to_state()).predict(X) == model.predict(X)).all()


STATE_DAMAGE = [
    ("parameters", {"depth": 2}),
    ("parameters", {"algorithm": "gentle"}),
    ("parameters", {"learning_rate": 10**400}),
    ("n_features", 1),
    ("feature_names", ["size", 2]),
    ("classes", {"numbers": np.array([1])}),
    ("classes", {"numbers": np.array([0, np.nan])}),
    ("classes", {"texts": ["b", "a"], "objects": False}),
    ("levels", [{"column": 2, "names": []}]),
    ("forest", {}),
]


@pytest.mark.parametrize(("field", "value"), STATE_DAMAGE)
def test_damaged_or_missing_fields_are_refused(field, value):
    state = AdaBoostClassifier(5).fit(FRAME, CODES).to_state()
    with pytest.raises(InputError, match="saved field"):
        AdaBoostClassifier.from_state(state | {field: value})
    del state[field]
    with pytest.raises(InputError, match=field):
        AdaBoostClassifier.from_state(state)


def test_negative_votes_are_refused():
    state = copy.deepcopy(AdaBoostClassifier(5).fit(FRAME, CODES).to_state())
    state["forest"]["vote_weight"][0] = -1
    with pytest.raises(InputError, match="vote_weight"):
        AdaBoostClassifier.from_state(state)


def test_a_date_outside_the_columns_is_refused():
    state = AdaBoostClassifier(5).fit(FRAME, CODES).to_state()
    with pytest.raises(InputError, match="dates"):
        AdaBoostClassifier.from_state(state | {"dates": [-9]})
