from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau
from sklearn.datasets import load_digits

from genbound import InputError, rank_measures
from genbound.experiments.networks.ranking import correlations

DIGITS = load_digits()
TINY = {"widths": [32], "depths": [1], "label_noise": [0, 1], "rows": 30}


def ranked(measures, data=(DIGITS.images, DIGITS.target), **changes):
    pytest.importorskip("torch")
    return rank_measures(measures, data, **TINY | changes)


def test_correlations_are_kendalls_over_the_grid_and_along_each_axis():
    grid = pd.DataFrame(product(range(3), repeat=3), columns=["width", "depth", "label_noise"])
    grid["gap"] = 9 * grid.label_noise + 3 * grid.depth + grid.width
    grid["noise"] = np.random.default_rng(0).random(27)
    grid["mixed"] = grid.label_noise - grid.width
    found = correlations(grid, ["noise", "mixed"])
    assert found.whole_grid["noise"] == pytest.approx(kendalltau(grid.noise, grid.gap)[0])
    assert found.loc["mixed"].tolist()[1:] == [-1, 0, 1]


def test_own_measures_are_ranked_and_cannot_disturb_each_other(tmp_path):
    def spoil(model, initial, X, y):
        model[0].weight.data.zero_()
        X.zero_()
        return 1

    def moved(model, initial, X, y):
        assert X.any()
        return sum(((model[i].weight - initial[i].weight) ** 2).sum() for i in (0, 2)).sqrt()

    found = ranked({"spoil": spoil, "moved": moved})
    assert found.networks.moved.tolist() == pytest.approx(found.networks.distance_from_initial)
    assert found.correlations.label_noise[["spoil", "moved"]].tolist() == [0, 1]
    assert found.correlations.width.isna().all()
    assert "Not tested" in str(found)
    found.save(tmp_path / "out")
    assert "moved" in pd.read_csv(tmp_path / "out/numbers.csv")


@pytest.mark.parametrize(
    ("measures", "changes", "message"),
    [
        (len, {}, "dict of functions"),
        ({"gap": len}, {}, "is taken"),
        ({"=a": len}, {}, "start its name"),
        ({"a": lambda model, initial, X, y: X}, {}, "no single number"),
        ({"a": lambda *_: float("nan")}, {}, "NaN"),
        ({}, {"widths": [0]}, "whole numbers"),
        ({}, {"label_noise": [0, 50]}, "shares from 0 to 1"),
        ({}, {"label_noise": [0, 0]}, "one network"),
        ({}, {"rows": 1.5}, "rows is"),
        ({}, {"data": DIGITS.images}, "give a path"),
    ],
)
def test_refusals_name_the_cause(measures, changes, message):
    with pytest.raises(InputError, match=message):
        ranked(measures, **changes)
