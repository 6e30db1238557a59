import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.error import URLError

import pytest
from sklearn import datasets

from genbound.experiments.catalog import EXPERIMENTS


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    """The names asked of a stand-in for OpenML, which has only `letter`."""
    asked = []

    def fetch(name, **options):
        asked.append(name)
        if name != "letter":
            raise URLError("no route")
        return datasets.load_wine(as_frame=True)

    monkeypatch.setattr(datasets, "fetch_openml", fetch)
    for name in ("schapire-1998", "breiman-1999"):
        tiny = partial(EXPERIMENTS[name].run, rounds=3)
        monkeypatch.setitem(EXPERIMENTS, name, replace(EXPERIMENTS[name], run=tiny))
    return asked


def test_the_list_has_every_experiment(genbound):
    text = genbound("reproduce", "--list").out
    listed = genbound("reproduce", "--list", "--json").json["experiments"]
    assert len(listed) == len(EXPERIMENTS)
    assert all(entry["name"] in text and entry["criteria"] for entry in listed)


def test_the_published_data_is_downloaded_unless_offline(genbound, downloads):
    found = genbound("reproduce", "schapire-1998", "--json").json
    assert (found["data"][0]["source"], found["notes"]) == ("OpenML", [])
    assert "--offline was given" in genbound("reproduce", "schapire-1998", "--offline").out
    assert downloads == ["letter"]
    assert sorted(os.listdir()) == ["genbound-schapire-1998", "genbound-schapire-1998-2"]


def test_a_failed_download_is_reported_and_replaced(genbound):
    found = genbound("reproduce", "breiman-1999", "--json").json
    assert "no route" in found["notes"][0]
    assert {table["source"] for table in found["data"]} == {"scikit-learn"}


def test_own_tables_give_a_folder_that_is_never_lost(genbound, loans, downloads):
    loans.to_csv("=loans.csv", index=False)
    table = ("--data", "=loans.csv")
    command = ("reproduce", "breiman-1999", *table, *table, "--target", "grade", "--out", "found")
    printed = genbound(*command, "--json").json
    assert printed == json.loads(Path("found/result.json").read_text()) | {"folder": "found"}
    assert {row["table"] for row in printed["numbers"]} == {"=loans", "=loans (2)"}
    assert Path("found/numbers.csv").read_text().count("'=loans") == len(printed["numbers"])
    assert "--overwrite" in genbound(*command).err
    assert downloads == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("schapire", "choose from schapire-1998"),
        ("memoriser --data loans.csv", "needs --target"),
        ("memoriser --target grade", "go with --data"),
        ("memoriser --data loans.csv --data loans.csv --target grade", "at most 1"),
        ("memoriser --out loans.csv", "is a file"),
    ],
)
def test_refusals_name_the_cause(genbound, loans, arguments, message):
    loans.to_csv("loans.csv", index=False)
    run = genbound("reproduce", *arguments.split())
    assert (run.code, run.out) == (2, "")
    assert message in run.err
