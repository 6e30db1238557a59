"""Pipes, rows that must not shift, columns written otherwise, and one rule for spellings."""

import gzip
import io
import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SIGN_OFF = ("--target", "y", "--prediction", "p", "--json")


@pytest.fixture
def answers():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=200)
    site = rng.choice(["North", "South"], 200)
    return pd.DataFrame({"y": truth, "p": truth ^ (rng.random(200) < 0.1), "site": site})


@pytest.fixture
def piped(monkeypatch):
    return lambda content: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows.to_csv(index=False).encode(),
        lambda rows: gzip.compress(rows.to_json(orient="records", lines=True).encode()),
        lambda rows: rows.to_parquet(),
    ],
)
def test_the_standard_input_is_certified_and_verified(genbound, answers, piped, form):
    piped(form(answers))
    run = genbound("certify", "-", *SIGN_OFF[:-1], "--out", "result")
    assert "genbound verify result --data -" in run.out
    piped(form(answers))
    evidence = genbound("verify", "result", "--data", "-", "--json").json["evidence"]
    assert evidence == {"errors": (answers.y != answers.p).sum(), "n": 200}


def test_a_named_pipe_and_an_empty_one(genbound, answers, piped):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[answers.to_csv()], daemon=True).start()
    assert genbound("certify", "pipe", *SIGN_OFF).json["evidence"]["n"] == 200
    piped(b"")
    assert "nothing came through -" in genbound("certify", "-", *SIGN_OFF).err


def test_slices_follow_the_rule_for_labels(genbound, answers):
    def slices(sites, *flags):
        answers.assign(site=sites).to_csv("t.csv", index=False)
        run = genbound("certify", "t.csv", *SIGN_OFF, "--by", "site", *flags)
        return run.err or [c for c in run.json["claims"] if c["kind"] == "slice"]

    clean, first = slices(answers.site), answers.index == answers.site.eq("North").argmax()
    assert slices(answers.site.mask(first, "north ")) == clean
    mixed = answers.site.mask((answers.index > 99) & (answers.site == "North"), "north")
    assert "column 'site' uses 'North', 'north' side by side" in slices(mixed)
    assert slices(mixed, "--declare", "same-labels") == clean
    assert len(slices(mixed, "--exact-labels")) == 3


@pytest.fixture
def shop(genbound):
    """Rows for the model in `result`, whose label needs every column."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "price": rng.integers(1, 30, 300),
            "member": rng.random(300) < 0.5,
            "gift": rng.choice(["yes", "no"], 300),
            "town": rng.choice(["Ayr", "Ely"], 300),
            "day": np.datetime64("2024-10-01") + rng.integers(0, 40, 300),
        }
    )
    points = (rows.price > 15) * 1 + rows.member + (rows.gift == "yes") + (rows.day > "2024-10-20")
    rows.assign(y=points > 2).to_csv("shop.csv", index=False)
    flags = "--learner", "adaboost", "--independent", "--out", "result"
    run = genbound("fit", "shop.csv", "--target", "y", *flags)
    assert run.code == 0, run.err
    return rows


def predicted(genbound, rows):
    Path("new.csv").write_text(rows if isinstance(rows, str) else rows.to_csv(index=False))
    run = genbound("predict", "result", "new.csv")
    return run.out.splitlines()[1:] if run.code == 0 else run.err


def test_a_column_written_otherwise_is_read_or_named(genbound, shop):
    clean = predicted(genbound, shop)
    for change in (
        *({"day": shop.day.dt.strftime(form)} for form in ("%d%b%Y", "%Y%m%d", "%a, %d %b %Y")),
        *({"price": shop.price.map(form.format)} for form in ("CHF {}", "{} kr", "{},00")),
        {"member": shop.member.map({True: "Yes", False: "No"})},
        {"gift": shop.gift == "yes"},
    ):
        assert predicted(genbound, shop.assign(**change)) == clean, change
    for name, cells in (
        ("price", shop.price.map("{} guineas".format)),
        ("day", shop.day.dt.strftime("week %U")),
        ("town", shop.town.map({"Ayr": "AY", "Ely": "EL"})),
        ("town", (shop.town == "Ayr") * 1),
    ):
        assert f"column {name!r} has values such as" in predicted(
            genbound, shop.assign(**{name: cells})
        )
    assert len(predicted(genbound, shop[:2].assign(town="Rye"))) == 2


def test_each_row_gets_its_own_line(genbound, shop):
    clean, (header, *lines) = predicted(genbound, shop), shop.to_csv(index=False).splitlines()
    file = [header, *lines[:5], ",,,,", *lines[5:9], "", header, *lines[9:], "Total,,,,"]
    found = predicted(genbound, "\n".join(file) + "\n")
    assert found.pop(5) in clean
    assert found == [*clean[:9], '""', *clean[9:], '""']
    with_gap = shop.astype(object).mask(pd.Series(shop.index == 5), axis=0)
    with_gap.to_excel("new.xlsx", index=False)
    assert genbound("predict", "result", "new.xlsx").out.splitlines()[7:] == clean[6:]


@pytest.mark.parametrize("save", ["to_json", "to_parquet"])
def test_a_question_in_a_list_of_messages_shows_its_copies(genbound, answers, save):
    asked = [[{"role": "user", "content": f"what is {n} squared?"}] for n in range(40)]
    rows = pd.concat([answers[:40].assign(messages=asked)] * 5).sample(frac=1, random_state=0)
    options = {"orient": "records"} if save == "to_json" else {"index": False}
    getattr(rows, save)("log", **options)
    assert genbound("certify", "log", *SIGN_OFF).json["n_rows"] == 40
    assert "also training rows" in genbound("certify", "log", *SIGN_OFF, "--train", "log").err


def test_a_part_called_train_is_not_counted(genbound, answers):
    Path("set").mkdir()
    answers[:100].to_parquet("set/train-00000.parquet")
    answers[100:].to_parquet("set/test-00000.parquet")
    answers.assign(split=["train", "test"] * 100).to_csv("all.csv", index=False)
    for name in ("set", "all.csv"):
        assert "errors on training rows prove nothing" in genbound("certify", name, *SIGN_OFF).err
        assert genbound("certify", name, *SIGN_OFF, "--declare", "unseen").code == 0


def test_a_column_of_broken_formulas_stops_predict(genbound, shop):
    assert "column 'price' holds only errors" in predicted(genbound, shop.assign(price="#REF!"))


def test_lists_of_tokens_show_training_rows(genbound, answers):
    tokens = np.random.default_rng(0).integers(99, size=(400, 6)).tolist()
    answers.assign(tokens=tokens[:200]).to_parquet("test.parquet")
    answers.assign(tokens=tokens[200:]).to_parquet("other.parquet")
    command = "certify", "test.parquet", *SIGN_OFF, "--train"
    assert "200 of the 200 rows are also training rows" in genbound(*command, "test.parquet").err
    assert genbound(*command, "other.parquet").json["warnings"] == []
