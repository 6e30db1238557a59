"""Each experiment at a tiny size, on data where its finding holds and where it cannot."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from genbound import AdaBoostClassifier, InputError
from genbound.experiments.arc_gv import lead_of_arc_gv
from genbound.experiments.catalog import EXPERIMENTS
from genbound.experiments.data import Table, usual_tables, within_limits
from genbound.experiments.report import Report

ON_TABLES = {name: one for name, one in EXPERIMENTS.items() if one.most_rows}
TINY = {
    "schapire-1998": {"rounds": 20},
    "breiman-1999": {"rounds": 15, "splits": 2},
    "reyzin-schapire-2006": {"rounds": 15, "splits": 2, "stump_rounds": 30},
    "gao-zhou-2013": {"rounds": (3, 10), "splits": 1},
    "randomness": {"rounds": 400},
    "memoriser": {"draws": 2},
}
RNG = np.random.default_rng(0)


def report(name, tables):
    experiment = ON_TABLES[name]
    return Report.run(replace(experiment, run=partial(experiment.run, **TINY[name])), tables)


def table_of(X, y, name="made up"):
    return Table.of(name, "a test", pd.DataFrame(X).add_prefix("column "), y)


def shipped(name):
    return usual_tables(ON_TABLES[name], offline=True)[0]


@pytest.mark.parametrize("name", ON_TABLES)
def test_each_writes_its_figure_and_numbers_from_a_messy_table(name, tmp_path):
    X = pd.DataFrame({"a": RNG.normal(size=120), "b": RNG.choice(list("xyz"), 120), "c": np.nan})
    X.loc[::9, "a"] = np.nan
    y = np.append(np.digitize(X.a.fillna(0) + RNG.normal(size=120), [-1, 1])[1:], 7)
    found = report(name, [table_of(X, y, r"_$\costs$")])
    folder = found.save(tmp_path / "out")
    assert (folder / "figure.png").read_bytes().startswith(b"\x89PNG")
    numbers = pd.read_csv(folder / "numbers.csv")
    assert len(numbers) == len(found.to_dict()["numbers"]) > 0
    assert not numbers.isna().any(axis=None)
    assert ("The finding appeared." in str(found)) == found.appeared


@pytest.mark.parametrize("name", ["schapire-1998", "randomness", "memoriser"])
def test_the_sturdy_findings_appear_even_at_a_tiny_size(name):
    assert report(name, shipped(name)).appeared


@pytest.mark.parametrize("name", [name for name in ON_TABLES if name[-1].isdigit()])
def test_nothing_about_boosting_appears_where_one_stump_is_perfect(name):
    y = np.arange(100) % 2
    found = report(name, [table_of(y[:, None], y)])
    assert not found.appeared
    assert "NOT MET" in str(found)


def test_with_stumps_arc_gv_trades_the_mean_margin_for_the_least():
    found = report("reyzin-schapire-2006", shipped("reyzin-schapire-2006")[1:])
    stumps = found.outcome.numbers.query("voters == 'stumps'")
    assert found.criteria[1]["met"]
    assert (lead_of_arc_gv(stumps, "minimum_margin") > 0).all()


def test_schapires_numbers_are_the_models_own():
    [table] = shipped("schapire-1998")
    found = report("schapire-1998", [table])
    train, test = table.split(0, 1437)
    depth = int(found.outcome.method.split()[4])
    model = AdaBoostClassifier(20, max_depth=depth).fit(*train)
    [row] = found.outcome.numbers.query("method == 'boosting' and round == 20").itertuples()
    assert row.test_error == pytest.approx(1 - model.score(*test))
    assert row.minimum_margin == pytest.approx(model.margins(*train).min())


def test_a_table_of_letters_shape_keeps_its_order_and_its_target():
    y = np.arange(20_000) % 26
    X = np.tile(y[:, None], 16)
    X[16_000:] = 0
    found = report("schapire-1998", [table_of(X, y)])
    assert "the first 16,000 rows" in found.outcome.method
    assert found.criteria[-1]["met"] is False


def test_the_lead_of_arc_gv_is_its_value_less_adaboosts():
    numbers = pd.DataFrame({"table": "t", "split": 0, "algorithm": ["arc-gv", "AdaBoost"]})
    assert lead_of_arc_gv(numbers.assign(depth=[5, 3]), "depth").tolist() == [2]


def test_large_tables_are_sampled_and_impossible_ones_refused():
    sampled = within_limits(table_of(np.zeros((500, 128)), np.arange(500) % 2), 200)
    assert (len(sampled.y), sampled.notes) == (100, ("using 100 random rows of 500",))
    for shape, n_classes in (((20, 2), 2), ((60, 201), 2), ((99, 2), 31)):
        with pytest.raises(InputError, match="at least 50 rows"):
            within_limits(table_of(np.zeros(shape), np.arange(shape[0]) % n_classes), 200)
