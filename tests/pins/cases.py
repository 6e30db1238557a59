"""Every combination of options that `certify` accepts, and the figures that each one gives.

Only the command line and the names that `genbound` exports are used, so that the pins outlive any
move of the code. The cases run in a folder that `write_tables` has filled.
"""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import typer.main

import genbound
from genbound.cli.app import main

PINS = Path(__file__).resolve().with_name("certify.json")
MODEL = PINS.parents[1] / "saved" / "results" / "fit-tree"
N_ROWS = 400
FEATURES = ["size", "weight", "colour", "seen"]


def independent_rows():
    """The stream of `RandomState` is frozen. No column hints at an order or at groups."""
    random = np.random.RandomState(0)
    size, weight = random.normal(size=(2, N_ROWS)).round(2)
    colour = np.array(["red", "green", "blue"])[random.randint(3, size=N_ROWS)]
    score = size + weight / 2 + (colour == "red")
    noisy = score + random.normal(size=(3, N_ROWS)) * [[0.5], [0.4], [0.9]]
    said, rival, old = np.array(["low", "mid", "high"])[np.digitize(noisy, [-0.3, 0.9])]
    room = np.abs(noisy[0][:, None] - [-0.3, 0.9]).min(axis=1)
    misses = random.normal(size=(3, N_ROWS)) * [[0.5], [0.4], [0.9]]
    estimate, rival_estimate, old_estimate = (score + misses).round(2)
    cost, rival_cost, old_cost = np.abs(misses).round(2)
    return pd.DataFrame(
        {
            "size": size,
            "weight": weight,
            "colour": colour,
            "shift": np.array(["day", "night"])[random.randint(2, size=N_ROWS)],
            "truth": np.array(["low", "mid", "high"])[np.digitize(score, [-0.3, 0.9])],
            "said": said,
            "rival": rival,
            "old": old,
            "sure": (room / (room + 0.3)).round(3),
            "amount": score.round(2),
            "estimate": estimate,
            "rival_estimate": rival_estimate,
            "old_estimate": old_estimate,
            "cost": cost,
            "rival_cost": rival_cost,
            "old_cost": old_cost,
        }
    )


def grouped_rows():
    """The same rows, in groups of uneven size that cut across classes and slices."""
    sites = np.random.RandomState(1).randint(150, size=N_ROWS)
    return independent_rows().assign(site=[f"s{site}" for site in sites])


def write_tables(folder):
    random, rows, grouped = np.random.RandomState(2), independent_rows(), grouped_rows()
    ids = random.permutation(N_ROWS)
    days = np.datetime64("2024-01-01") + random.randint(300, size=N_ROWS)
    answers = ["said", "rival", "old", "sure"]
    tables = {
        "rows": rows,
        "grouped": grouped,
        "labels": rows.drop(columns=answers).assign(id=ids),
        "grouped-labels": grouped.drop(columns=answers).assign(id=ids),
        "answers": rows[answers].assign(id=ids).iloc[random.permutation(N_ROWS)],
        # The saved model was fitted with a column of dates, which it is given here too.
        "features": rows.assign(seen=days)[[*FEATURES, "truth"]],
        "grouped-features": grouped.assign(seen=days)[[*FEATURES, "truth", "site"]],
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "costs.csv").write_text("truth,low,mid,high\nlow,0,1,2\nmid,1,0,1\nhigh,5,2,0\n")


_LABELS, _AMOUNTS = ("said", "rival", "old"), ("estimate", "rival_estimate", "old_estimate")
# The flags; the columns of the model, a second candidate and a baseline; a target to abstain for.
MEASURES = {
    "error": ("--target truth", _LABELS, 0.25),
    "recall": ("--target truth --metric recall --positive high", _LABELS, 0.15),
    "precision": ("--target truth --metric precision --positive high", _LABELS, 0.2),
    "fpr": ("--target truth --metric false-positive-rate --positive high", _LABELS, 0.12),
    "balanced": ("--target truth --metric balanced-error", _LABELS, 0.35),
    "top-2": ("--target truth --metric top-2 --prediction said", ("rival", "old", "old"), 0.12),
    "costs": ("--target truth --costs costs.csv", _LABELS, 0.35),
    "tolerance": ("--target amount --tolerance 0.75", _AMOUNTS, 0.25),
    "absolute": ("--target amount --metric absolute-error --clip 1.5", _AMOUNTS, 0.5),
    "squared": ("--target amount --metric squared-error --clip 1.5", _AMOUNTS, 0.4),
    "loss": ("--clip 1.25", ("cost", "rival_cost", "old_cost"), 0.5),
}
OPTIONS = {
    "class": "--per-class",
    "by": "--by colour",
    "group": "--group site",
    "baseline": "--baseline {baseline}",
    "threshold": "--confidence sure --threshold 0.4",
    "abstain": "--abstain --confidence sure --max-error {target}",
    "anytime": "--anytime",
    "tried": "--tried 5",
    "two": "{flag} {second}",
}


def combinations():
    """Each name with its arguments, including those that `certify` refuses."""
    for measure, (flags, (first, second, baseline), target) in MEASURES.items():
        flag = "--loss" if measure == "loss" else "--prediction"
        for switches in product((False, True), repeat=len(OPTIONS)):
            chosen = [name for name, is_on in zip(OPTIONS, switches, strict=True) if is_on]
            table = "grouped.csv" if "group" in chosen else "rows.csv"
            more = " ".join(OPTIONS[name] for name in chosen)
            more = more.format(flag=flag, second=second, baseline=baseline, target=target)
            yield " ".join([measure, *chosen]), f"{table} {flags} {flag} {first} {more}"


_JOINED = "--target truth --join answers.csv --id id --prediction said"
_SAVED = shlex.quote(str(MODEL))
_SCORED = f"--target truth --model {_SAVED}"
COMMANDS = {
    **dict(combinations()),
    "other: two slices": "rows.csv --target truth --prediction said --by colour --by shift",
    "other: delta": "rows.csv --target truth --prediction said --per-class --delta 0.01",
    "other: missed target": "rows.csv --target truth --prediction said --max-error 0.01",
    "join: plain": f"labels.csv {_JOINED}",
    "join: class by two": f"labels.csv {_JOINED} --prediction rival --per-class --by colour",
    "join: threshold": f"labels.csv {_JOINED} --confidence sure --threshold 0.4",
    "join: group baseline": f"grouped-labels.csv {_JOINED} --group site --baseline old",
    "model: plain": f"features.csv {_SCORED}",
    "model: recall anytime": f"features.csv {_SCORED} --metric recall --positive high --anytime",
    "model: class by tried": f"features.csv {_SCORED} --per-class --by colour --tried 5",
    "model: group": f"grouped-features.csv {_SCORED} --group site",
    "model: baseline": f"features.csv {_SCORED} --baseline-model {_SAVED}",
}


def _by_size(X):
    return np.array(["low", "mid", "high"])[np.digitize(X["size"], [-0.5, 0.7])]


def _columns(rows, **options):
    return genbound.certify(rows["said"], y=rows["truth"], **options)


def _function(rows, **options):
    return genbound.certify(_by_size, rows[["size", "colour"]], rows["truth"], **options)


CALLS = {
    "python: plain": _columns,
    "python: recall anytime": lambda rows: _columns(
        rows, metric="recall", positive="high", anytime=True
    ),
    "python: class by": lambda rows: _columns(rows, per_class=True, by=rows["colour"]),
    "python: abstain": lambda rows: _columns(rows, confidence=rows["sure"], max_error=0.25),
    "python: by group baseline": lambda rows: _columns(
        rows, by=rows["colour"], groups=grouped_rows()["site"], baseline=rows["old"]
    ),
    "python: two tried": lambda rows: genbound.certify(
        rows[["said", "rival"]], y=rows["truth"], tried=5
    ),
    "python: own loss": lambda rows: genbound.certify(
        rows["estimate"], y=rows["amount"], loss=lambda y, said: np.maximum(y - said, 0), clip=1
    ),
    "python: function": _function,
    "python: function by baseline": lambda rows: _function(rows, by="colour", baseline=rows["old"]),
}


class Refused(Exception):
    """The command took its arguments for bad input."""


def figures(name):
    """What is pinned of a case's certificate, as JSON values."""
    if name in CALLS:
        code, found = 0, json.loads(CALLS[name](independent_rows()).to_json())
    else:
        code, found = _run(COMMANDS[name])
    return {
        "exit": code,
        "theorem": found["theorem"],
        "evidence": found["evidence"],
        "risk_bound": found["risk_bound"],
        "share": found["budget"][found["share"]],
        "threshold": found["measure"]["threshold"],
        "data": found["data"]["sha256"],
        "model": found["model"]["sha256"],
        "constant_guess": found["constant_guess"],
        "claims": [[claim["kind"], claim["about"], claim["theorem"]] for claim in found["claims"]],
        "claim_bounds": [claim["bound"] for claim in found["claims"]],
    }


# Typer builds every command's parser at each call, which takes longer than certifying does.
_built_once = cache(typer.main.get_command)


@patch("typer.main.get_command", _built_once)
def _run(arguments):
    out, err, code = io.StringIO(), io.StringIO(), 0
    try:
        with redirect_stdout(out), redirect_stderr(err):
            main(["certify", *shlex.split(arguments), "--json"])
    except SystemExit as stop:
        code = stop.code
    if code == 2:
        raise Refused(err.getvalue())
    return code, json.loads(out.getvalue())
