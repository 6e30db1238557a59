"""Write the fixtures that later versions must open: `python -m tests.saved.write [NAME...]`.

Without names, only the missing ones are written. A name, or `--all`, writes one again, which is
right only for a fixture that no release has shipped with.
"""

import json
import shutil
import sys
from contextlib import chdir

import numpy as np
import pandas as pd

from genbound.results.folder import load_certificate
from tests.saved.kinds import DATA, RESULTS
from tests.saved.more_kinds import (
    ALL_KINDS,
    CLAIM_LISTS,
    CLAIMS,
    LADDERS,
    VISITS,
    WATCHED,
    visits,
    watched_recall,
)

_NEVER_READ = ("report.html", "model.txt")
_KEEP_DIAGNOSTICS = ("fit-stumps", "explain", "certify-error", *LADDERS)


def synthetic_table(n_rows, rng):
    size, weight = rng.normal(size=(2, n_rows)).round(2)
    colour = rng.choice(["red", "green", "blue"], n_rows)
    score = size + weight / 2 + (colour == "red")
    return pd.DataFrame(
        {
            "size": size,
            "weight": np.where(rng.random(n_rows) < 0.05, np.nan, weight),
            "colour": colour,
            "seen": np.datetime64("2024-01-01") + rng.integers(300, size=n_rows),
            # The shuffle of seed 0 holds row 44 out, so that training sees one class.
            "one": np.where(np.arange(n_rows) == 44, "rare", "usual"),
            "easy": np.where((size > 0.5) | (colour == "red"), "yes", "no"),
            "two": np.where(score > 0.3, "yes", "no"),
            "three": np.array(["low", "mid", "high"])[np.digitize(score, [-0.3, 0.9])],
        }
    )


def write_data():
    rng = np.random.default_rng(0)
    DATA.mkdir()
    synthetic_table(120, rng).to_csv(DATA / "train.csv", index=False)
    new = synthetic_table(60, rng)
    said, rival = np.where(new["size"].to_numpy() > [[0], [0.6]], "yes", "no")
    amount = rng.normal(size=60).round(2)
    new.assign(
        id=range(60),
        site=rng.integers(20, size=60),
        said=said,
        rival=rival,
        sure=rng.random(60).round(2),
        amount=amount,
        estimate=(amount + rng.normal(0, 0.4, 60)).round(2),
    ).to_csv(DATA / "new.csv", index=False)
    (DATA / "costs.csv").write_text("truth,yes,no\nyes,0,5\nno,1,0\n")


def write_fixture(name):
    """The result folder, and beside it what a later version must find there."""
    kind, folder = ALL_KINDS[name], RESULTS / name
    shutil.rmtree(folder, ignore_errors=True)
    RESULTS.mkdir(exist_ok=True)
    with chdir(DATA):
        kind.write(folder)
        predictions = kind.predict and kind.predict(folder)
    for file in _NEVER_READ + ("report.json",) * (name not in _KEEP_DIAGNOSTICS):
        (folder / file).unlink(missing_ok=True)
    expected = {"risk_bound": load_certificate(folder).risk_bound, "predictions": predictions}
    (RESULTS / f"{name}.json").write_text(json.dumps(expected) + "\n")
    print(f"{name}: {sum(file.stat().st_size for file in folder.iterdir()):,} bytes")


def write_missing_claims():
    CLAIMS.mkdir(exist_ok=True)
    for name, make in CLAIM_LISTS.items():
        if not (path := CLAIMS / f"{name}.json").exists():
            path.write_text(json.dumps(make(), indent=2) + "\n")


if __name__ == "__main__":
    if not DATA.exists():
        write_data()
    if not (DATA / VISITS).exists():
        visits().to_csv(DATA / VISITS, index=False)
    write_missing_claims()
    if not WATCHED.exists():
        WATCHED.mkdir(parents=True)
        (WATCHED / "certificate.json").write_text(watched_recall().to_json() + "\n")
    missing = [name for name in ALL_KINDS if not (RESULTS / f"{name}.json").exists()]
    for name in list(ALL_KINDS) if sys.argv[1:] == ["--all"] else sys.argv[1:] or missing:
        write_fixture(name)
