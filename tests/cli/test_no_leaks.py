"""A result folder names no person, and quotes no stray cell."""

import itertools

import numpy as np
import pandas as pd
import pytest

from genbound import CertifiedClassifier, CertifiedRegressor
from genbound.core.sample import Sample
from genbound.learners.naming import discreet_encoder
from genbound.procedures.no_holdout import choice_share, training_rows, untrained_model
from genbound.store import archive

STRAY = "call Pat Doe 555-0100"


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    colour, size = rng.choice(["crimson", "olive"], 400), rng.normal(size=400).round(3)
    table = pd.DataFrame(
        {
            "contact": [f"person{row}@example.org" for row in range(400)],
            "phone": rng.integers(2e9, 9e9, 400),
            "job": [f"rarejob{row // 4}" if row < 200 else "clerk" for row in rng.permutation(400)],
            "colour": colour,
            "size": size.astype(object),
            "label": np.where((colour == "olive") ^ (rng.random(400) < 0.1), "yes", "no"),
        }
    )
    table.loc[7, "size"], table.loc[8, "label"], table.loc[9, "colour"] = [STRAY] * 3
    return table


def everything_in(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir()).decode(errors="replace")


def numbers_in(state):
    if isinstance(state, dict | list):
        parts = map(numbers_in, state.values() if isinstance(state, dict) else state)
        return np.concatenate([[], *parts])
    return np.ravel(state).astype(float) if isinstance(state, np.ndarray | float) else []


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "flags", ["", "--learner adaboost", "--learner tree --no-holdout", "--learner svm --no-holdout"]
)
def test_a_fit_saves_no_identifier_rare_category_or_stray_cell(
    genbound, people, tmp_path, flags, seed
):
    people.to_csv("t.csv", index=False)
    command = f"fit t.csv --target label --effort low --independent --seed {seed} --out r --json"
    run = genbound(*command.split(), *flags.split())
    assert run.json["risk_bound"] < 0.35
    assert any("(line 9)" in warning for warning in run.json["warnings"])
    assert any("ignores 'contact', 'phone'" in warning for warning in run.json["warnings"])
    text = everything_in(tmp_path / "r")
    assert [word for word in ("@example", "rarejob", "Pat Doe", "olive") if word in text] == [
        "olive"
    ]
    numbers = numbers_in(archive.unpack((tmp_path / "r" / "model.zip").read_bytes()))
    assert not np.isin(people.phone, numbers).any()
    assert genbound("verify", "r", "--data", "t.csv").code == 0
    assert "contact" not in genbound("predict", "r", "t.csv").err


def test_a_regressor_from_python_splits_on_no_identifier(people, tmp_path):
    X = pd.DataFrame({"phone": people.phone, "x": np.arange(400) % 7})
    model = CertifiedRegressor(tolerance=1, random_state=0).fit(X, X.x + (X.phone > 5e9))
    assert np.array_equal(model.predict(X), model.predict(X.assign(phone=0)))


def test_quantities_and_short_lists_are_features_and_repeated_identifiers_are_not():
    rng = np.random.default_rng(0)
    who = rng.integers(150, size=1800)
    useful = {
        "annual_revenue": rng.integers(2e7, 9e8, 1800),
        "number_of_views": rng.integers(1e4, 9e6, 1800),
        "credit_card_debt": rng.integers(1e4, 2e5, 1800),
        "automobile_price": rng.integers(1e4, 9e4, 1800),
        "maxbid": rng.integers(1e4, 9e4, 1800),
        "package": [f"lib{i % 20}@1.1.0" for i in who],
        "revenue_mobile": rng.integers(1e4, 9e6, 1800),
        "product_name": [f"kind{i % 25}" for i in who],
        "animal": [f"kind{i % 25}" for i in who],
    }
    personal = {
        "patient_last_name": [f"Name{i}" for i in who],
        "driver_id": [f"D{i % 60}" for i in who],
        "home_address": [f"{i} Oak Road" for i in who],
        "mailbox": [f"pat{i % 4}@example.org" for i in who],
        "from": [f"Pat Zimmer <pat{i}@example.org>" for i in who],
        "a": [f"474-87-{i:04}" for i in who],
        "b": [f"DE89 3704 0044 0532 {i:04} 00" for i in who],
        "c": rng.integers(2e9, 9e9, 1800),
        "phone": 5_550_100 + who,
    }
    encoder = discreet_encoder(Sample(pd.DataFrame(useful | personal), who))
    assert encoder.ignored == list(personal)


def test_keep_rows_opts_in(genbound, people, tmp_path):
    people.to_csv("t.csv", index=False)
    genbound("fit", "t.csv", "--target", "label", "--effort", "low", "--keep-rows", "--out", "r")
    assert "@example" in everything_in(tmp_path / "r")
    assert "rarejob" in everything_in(tmp_path / "r")


def test_a_category_of_one_person_is_rare_however_many_rows_they_have(people):
    visits = people.drop(columns=["contact", "phone"]).loc[people.index.repeat(6)]
    model = CertifiedClassifier("adaboost", random_state=0)
    model.fit(visits.drop(columns="label"), visits.label, groups=visits.index.to_numpy())
    assert model.estimator_.encoder.to_state()["categories"][0] == ["clerk"]


def test_without_a_holdout_delta_pays_for_each_thing_that_is_left_unnamed():
    """Tables that agree in their fixing rows offer one list of choices, whose shares sum to 1."""
    labels, usual = np.array(["a", "b"] * 300, object), np.array(["x", "y"] * 300, object)
    rows = training_rows(Sample(None, labels), 0)
    fixing, rest = rows.split()
    shares = {}
    for is_stray, *rare in itertools.product([0, 1], *[["", "once", "twice"]] * 3):
        columns, classes = [usual.copy() for _ in rare], labels.copy()
        classes[fixing[3]] = classes[rest[: 0 if is_stray else 9]] = "lone"
        for cells, own in zip(columns, rare, strict=True):
            cells[fixing[:3]] = ["once", "twice", "twice"]
            for at, text in enumerate(sorted({"once", "twice"} - {own})):
                cells[rest[10 * at : 10 * at + 10]] = text
        model, share = untrained_model(Sample(pd.DataFrame(columns).T, classes), rows)
        names = model.encoder.to_state()["categories"]
        assert not any(own in known for own, known in zip(rare, names, strict=True))
        assert ("lone" in model.classes_) != is_stray
        assert shares.setdefault((str(names), is_stray), share) == share
    assert 0.95 < sum(shares.values()) / choice_share(rows) <= 1


def test_certify_gives_lines_in_place_of_cells_and_ids(genbound, people, tmp_path):
    table = people.assign(said=people.label, group=[f"Grp{row // 2}" for row in range(400)])
    table.loc[8, "said"], table.loc[20, "said"], table.loc[0, "group"] = "no", "ring Sam", "grp0"
    table[["contact", "label", "group"]][:-3].to_csv("t.csv", index=False)
    table[["contact", "said"]][3:].to_csv("said.csv", index=False)
    flags = "--target label --prediction said --join said.csv --id contact --group group --out r"
    warnings = " ".join(genbound("certify", "t.csv", *flags.split(), "--json").json["warnings"])
    assert all(place in warnings for place in ("(line 22)", "(line 10)", "lines 2, 3, 4"))
    text = everything_in(tmp_path / "r").lower()
    assert not [word for word in ("@example", "pat doe", "ring sam", "grp0") if word in text]
