"""Checking what was fixed beforehand: a lock, the draw in it, a seed and a fingerprint."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from genbound import __version__
from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.certificate.reading import differences
from genbound.certificate.records import DataRecord, Origin
from genbound.core.arrays import Floats
from genbound.core.errors import CheckFailed, InputError
from genbound.procedures.audit.labels import Labelling
from genbound.procedures.audit.lock import Lock, read_lock
from genbound.procedures.audit.population import Population, file_hash
from genbound.results.folder import CERTIFICATE_FILE
from genbound.store.archive import digest
from genbound.verification.replay import Replay, other_data

_FEWEST_DIGITS, _ROWS_OF_A_TIE = 16, 5


def fit_fingerprint(
    table: Path, data: DataRecord, origin: Origin, plan: Plan, rival: Any, *, allow_pickle: bool
) -> str:
    """The hash of the table's file, and of every choice of `fit` but the seed."""
    from genbound.procedures.outside.models import open_model  # which loads every learner

    choices, sampling = msgspec.to_builtins(plan), plan.sampling
    # What `fit` settles by itself follows from the rest.
    named = sampling.unit, sampling.columns
    choices["sampling"] = named if sampling.basis == "named" else sampling.basis == "declared"
    choices |= {"held_share": None, "aside": (), "positive": None if plan.aside else plan.positive}
    baseline = rival and open_model(rival, None, allow_pickle=allow_pickle).sha256
    fixed = file_hash(table), data.reading, origin.columns, origin.training, choices, baseline
    return digest(json.dumps(msgspec.to_builtins(fixed), sort_keys=True).encode())


def check_commitments(folder: Path, replay: Replay) -> Labelling | None:
    """Each one that was given. A result with a lock needs it again for a replay."""
    rows, record, seed = replay.certificate.rows, replay.certificate.origin.lock, replay.seed
    used = record.seed if record else rows.seed if rows.given_seed is None else rows.given_seed
    if seed not in (None, used):
        found = "no seed picked these rows" if used is None else f"the seed was {used}"
        raise CheckFailed(f"{found}, and not {seed}")
    if record and seed is not None and replay.fingerprint is None:
        raise InputError(
            "a seed alone proves nothing of a lock, as plans could be tried with it until one drew "
            "lucky rows; add --fingerprint, with the hash that you had before you gave the seed"
        )
    needs_lock = replay.population or (record and (replay.data is not None or seed is not None))
    labelling = _check_lock(folder, replay) if replay.lock or needs_lock else None
    if replay.fingerprint is not None:
        _check_fingerprint(replay, labelling)
    return labelling


def _check_fingerprint(replay: Replay, labelling: Labelling | None) -> None:
    """With a seed, only a hash from before it rules out that other choices were tried with it."""
    if len(digits := "".join(str(replay.fingerprint).lower().split())) < _FEWEST_DIGITS:
        raise InputError(f"give at least the first {_FEWEST_DIGITS} digits of the fingerprint")
    certificate, origin = replay.certificate, replay.certificate.origin
    if labelling and replay.seed is not None:
        found = labelling.lock.commitment
        hint = "; with --seed, give that of `sample --fingerprint`, from before the seed"
    elif origin.lock:
        found = origin.lock.fingerprint
        hint = "; with that of `sample --fingerprint`, give --seed too"
    elif not origin.training:
        raise CheckFailed("this was certified with no lock and no table that has a fingerprint")
    elif replay.data is None:
        raise InputError("the fingerprint covers the table; give the table too, as --data")
    else:
        given = replay.path, certificate.data, origin, certificate.plan, replay.files()[1]
        found = fit_fingerprint(*given, allow_pickle=replay.allow_pickle)
        hint = "; the file or a choice has changed"
    if not found.startswith(digits):
        raise CheckFailed(f"the fingerprint is {found}, which is not the given one{hint}")


def _check_lock(folder: Path, replay: Replay) -> Labelling:
    """The certificate is of this lock, which if the population is given was drawn from it."""
    if (record := (certificate := replay.certificate).origin.lock) is None:
        raise CheckFailed("this was certified with no lock")
    if replay.lock is None:
        raise InputError("this was certified with a lock; give its folder as --lock")
    lock, fingerprint = read_lock(Path(replay.lock))
    if fingerprint != record.fingerprint:
        raise CheckFailed(
            f"this is another lock: its fingerprint is {fingerprint:.12}, and the certificate "
            f"names {record.fingerprint:.12}"
        )
    labelling = Labelling(lock, fingerprint, certificate.plan.declared)
    locked = labelling.plan, lock.seed, lock.population
    model = certificate.model
    is_its_model = any(
        one.sha256 in (None, model.sha256) and model.description.startswith(one.description)
        for one in lock.candidates
    )
    if (certificate.plan, record.seed, record.population) != locked or not is_its_model:
        raise CheckFailed("the certificate names another plan, model or draw than the lock")
    rows, draws = len(lock.rows), sum(lock.design.draws)
    picks_rows = lock.plan.measure.picks_rows or lock.plan.thresholds
    counts_all = certificate.theorem == "holdout" and not picks_rows
    found = record.rows, certificate.rows.certifying, certificate.n_rows if counts_all else draws
    if found != (len(set(lock.texts["id"])), rows, draws):
        raise CheckFailed(f"the certificate counts other rows than the {rows:,} of the lock")
    if replay.population is not None:
        _draw_again(lock, replay)
    # The file's wording too, which is otherwise made anew whenever it is read.
    written = json.loads((folder / CERTIFICATE_FILE).read_bytes())
    worded = {"assumptions": list(certificate.assumptions), "checks": list(certificate.checks)}
    if lock.genbound_version == __version__ and (wrong := differences(written, worded)):
        raise CheckFailed(f"{CERTIFICATE_FILE} was edited: " + "; ".join(wrong))
    return labelling


def check_whole(found: Certificate, certificate: Certificate, lock: Lock) -> None:
    """A lock and its labels settle every word, but for the name and form of the labellers' file."""
    given, again = certificate.to_dict(), found.to_dict()
    ignored = ["data", "warnings"]
    if lock.genbound_version != __version__:  # whose wording may differ
        ignored += ["also_assumes", "assumptions", "checks", "genbound_version"]
    elif lost := [text for text in found.warnings if text not in certificate.warnings]:
        raise CheckFailed(f"the certificate lacks a warning: {lost[0]}")
    if wrong := differences(given, {key: again[key] for key in again if key not in ignored}):
        raise CheckFailed("the lock and the labels give another certificate: " + "; ".join(wrong))


def _draw_again(lock: Lock, replay: Replay) -> None:
    if (found := file_hash(path := Path(replay.population))) != lock.population.sha256:
        raise CheckFailed(
            f"this is another population: its hash is {found:.12}, and the lock has "
            f"{lock.population.sha256!s:.12}"
        )
    plan, design = replace(lock.plan, strata=None, weight=None), lock.design
    options = replay.read_options(lock.population)
    job = replay.job(path, plan, lock.origin.columns, options=options, is_labelled=False)
    with other_data(path, *job.model_files):
        population = Population(job, design.column, design.score, name=lock.population.file)
        if population.units(lock.design)[1].max() + 1 != len(lock.design.draws):
            raise CheckFailed("the lock's strata are not those of this population and model")
        drawn = population.draw(lock.design, lock.seed)[0]
    own, other = ([one.sha256 for one in x.candidates] for x in (lock, drawn))
    is_same = (drawn.texts, drawn.plan, own) == (lock.texts, lock.plan, other)
    pairs = ((drawn.rows.columns[role], lock.rows.columns[role]) for role in drawn.numbers)
    is_same &= drawn.numbers.keys() == lock.numbers.keys()
    agree = _are_close if job.model_files else partial(np.array_equal, equal_nan=True)
    if not is_same or not all(agree(*pair) for pair in pairs):
        raise CheckFailed("the lock's rows or answers do not follow from this population and model")


def _are_close(found: Floats, locked: Floats) -> bool:
    """Another machine may differ in a model's last digits, but a split tie could lift an AUC."""
    ties = pd.Series(locked).groupby(found).agg(["size", "nunique"])
    is_split = (ties["size"] >= _ROWS_OF_A_TIE) & (ties["nunique"] > 1)
    return np.allclose(found, locked, 1e-6, 1e-9, True) and not is_split.any()
