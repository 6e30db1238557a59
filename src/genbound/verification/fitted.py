"""Splitting and counting the rows again for a model that was fitted on a table."""

from dataclasses import replace

from genbound.certificate.evidence import plain_evidence
from genbound.certificate.reading import differences
from genbound.certificate.theorems import THEOREMS
from genbound.core.errors import CheckFailed
from genbound.core.provenance import Provenance
from genbound.learners.self_certifying import SelfCertifying
from genbound.procedures.holdout import on_held_rows
from genbound.procedures.in_memory import own_sample, regression_sample
from genbound.procedures.labelled import Drawn, LabelledRows
from genbound.procedures.outside.arguments import Beside
from genbound.procedures.outside.models import open_for_table
from genbound.procedures.scoring import constant_guess
from genbound.results.result import Result
from genbound.studies.ladder import replayed
from genbound.tables.digest import split_seed
from genbound.verification.replay import Replay, other_data


def replay_fit(result: Result, replay: Replay) -> None:
    """Raises `CheckFailed` unless this is the certified table, and gives the certified counts."""
    model, certificate, rows = result.model, result.certificate, result.certificate.rows
    table = _read_again(replay, hasattr(model, "encoder"))
    drawn = Drawn(table, certificate.plan, rows.seed or 0, rows.given_seed)
    sample, whole = drawn.without(certificate.origin.unused), table.sample
    # A ladder's bound can come from its training rows alone; the hash covers the others too.
    is_ladder = certificate.origin.kind == "ladder"
    replay.check_data(rows.in_table if is_ladder else len(sample), table.record(sample).sha256)
    seed = rows.given_seed
    if seed is not None and rows.seed != split_seed(seed, whole.features, whole.labels):
        raise CheckFailed("this is other data, or the split's seed does not follow from it")
    if THEOREMS[certificate.theorem].held_out and not is_ladder:
        training, held = drawn.split()
        found, _, source = on_held_rows(model, sample, drawn, held)
        draws = any(one.randomized for one in source.models)
        split = Provenance(len(training), len(held), rows.seed)
        rows = drawn.provenance(split, split.total)
        replay.check_same(found.certificate(randomized=draws, rows=rows, model=certificate.model))
        return
    sample, learner, measured = drawn.independent_rows(), getattr(model, "learner", None), None
    if is_ladder:
        measured, sample = replayed(result, sample)
    elif isinstance(learner, SelfCertifying) and rows.total == len(sample):
        fixing, sample = map(sample.take, rows.split())
        measured = learner.evidence(model.bound_rows(fixing, sample)).get(certificate.theorem)
    wrong = [f"the theorem {certificate.theorem!r} does not cover this model on this data"]
    if measured is not None:
        wrong = differences(certificate.evidence, plain_evidence(measured))
    replay.check_counts(wrong, constant_guess(sample))


def _read_again(replay: Replay, is_encoded: bool) -> LabelledRows:
    plan, origin = replay.certificate.plan, replay.certificate.origin
    if replay.certificate.data.file is not None:
        path, baseline, options = replay.path, replay.files()[1], replay.read_options()
        with other_data(path):
            table = LabelledRows.read(path, origin.columns, options, plan)
        classes, is_trusted = origin.columns.classes, replay.allow_pickle
        rival = baseline and open_for_table(baseline, classes, allow_pickle=is_trusted)
        return replace(table, rival=rival)
    X, y = replay.pair(
        "this model was fitted in Python; replay it with genbound.verify(folder, (X, y))"
    )
    beside, is_numeric = Beside.again(plan, X, replay.beside), origin.kind == "regressor"
    sample = regression_sample(X, y, encoded=is_encoded) if is_numeric else own_sample(X, y)
    return LabelledRows.of(sample, plan, beside, numeric=is_numeric)
