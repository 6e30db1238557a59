"""`genbound sample`."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from genbound.cli.choices import job_from, plan_from
from genbound.cli.commands import Sample
from genbound.cli.forecasts import forecasts
from genbound.cli.output import Shown, fingerprint
from genbound.core.errors import InputError
from genbound.core.layout import headed
from genbound.core.rounding import number
from genbound.procedures.audit.allocation import Pilot, proportional
from genbound.procedures.audit.labels import Labelling, lacks_a_worst_case
from genbound.procedures.audit.lock import LOCK_FILE, ROWS_FILE, Design
from genbound.procedures.audit.population import Population
from genbound.results.folder import load_certificate
from genbound.sampling.designs import Independent
from genbound.store import archive, atomic
from genbound.studies.forecast import Forecast, from_pilot

_POWER, _FIRST_GUESS = 0.8, 1000


def sample(given: Sample) -> Shown:
    if (out := given.out) is not None:
        if (out / LOCK_FILE).exists():
            raise InputError(f"{out} holds a lock, which is never replaced; choose a new folder")
        atomic.check_folder_is_free(out, overwrite=False, ours=())
    elif not given.fingerprint:
        raise InputError("name a new folder for the lock with --out")
    strata, given.strata, stratify, guide = given.strata, None, given.stratify, None
    if (stratify or strata) and (given.group or (stratify and strata)):
        raise InputError("draw by one of --group, --strata and --stratify")
    if given.prediction and given.score and not plan_from(given).reads_scores:
        guide, given.score = given.score[0], []
    graded = given.grade or given.loss
    target = graded[0] if graded else given.target
    job = job_from(given, given.table, None if graded else target, is_labelled=False)
    job = replace(job, train=given.train, columns=replace(job.columns, target=target))
    whole = Population(job, strata, guide, tuple(name for name in given.keep if name != given.id))
    whole.check()
    if given.prevalence is not None and not 0 < given.prevalence < 1:
        raise InputError("--prevalence is the share of positive rows; write 2% as 0.02")
    pilot, size = Pilot(whole, given.prevalence), len(whole.rows)
    is_guided = stratify or (strata and (guide or job.plan.reads_scores))
    design_for: Callable[[int], Design] = pilot.best if is_guided else partial(proportional, whole)
    rows, why = _rows_needed(given, pilot, design_for) if given.rows is None else (given.rows, "")
    if rows > size:
        raise InputError(
            f"{'the plan needs' if why else '--rows is'} {rows:,} draws, and the population "
            f"has {size:,} rows; give fewer --rows, or label them all and certify with no lock"
        )
    lock, sheet = whole.draw(design := design_for(max(rows, 1)), seed := given.seed)
    Labelling(lock, "").rehearse()
    if given.fingerprint or out is None:
        return fingerprint(lock.commitment)
    atomic.write_folder(out, {LOCK_FILE: (content := lock.to_json()), ROWS_FILE: sheet})
    hashed, to_label = archive.digest(content), len(set(lock.texts["id"]))
    warnings = list(lock.warnings)
    if not given.of("id", "keep"):
        warnings.append("rows.csv has only row numbers, from 1; --keep gives the labellers more")
    if cause := lacks_a_worst_case(lock):
        warnings.append(f"with {cause}, a missing label has no worst case; every row needs one")
    hashes = {"fingerprint": hashed, "before_seed": lock.commitment}
    counts = {"rows_read": size, "rows": to_label, "draws": design.draws, "seed": seed}
    rest = {"population_sha256": lock.population.sha256, "folder": str(out), "warnings": warnings}
    unit, how = lock.plan.sampling.unit, "at random"
    if lock.plan.strata:
        each = " + ".join(f"{n:,}" for n in design.draws)
        how = f"from the strata of `{lock.plan.strata}` ({each})"
    elif stratify:
        how += ", as no strata are forecast to do better"
    twice = f"a {unit} that came up twice is labelled once and counts twice"
    spelt = f" as {' or '.join(map(repr, lock.classes))}" * (1 < len(lock.classes) < 6)
    command = ["genbound", "certify", "labels.csv", "--target", target, "--lock", str(out)]
    details = [("Planned", f"{rows:,} draws prove the plan with a chance of about 80%, {why}")]
    details = details * bool(why) + [
        ("Population", f"{lock.population.file}: {size:,} rows, SHA-256 {lock.population.sha256}"),
        ("Drawn", f"{sum(design.draws):,} {unit}s {how}; {twice}"),
        ("Seed", f"{seed}; an auditor who chose it checks the hash from before, {lock.commitment}"),
        *(("Model", one.description) for one in lock.candidates),
        ("To label", f"{to_label:,} rows of {out / ROWS_FILE}, in the column `{target}`{spelt}"),
        ("Keep back", f"{out / LOCK_FILE} has the predictions, so the labellers must not get it"),
        *(("Warning", text) for text in warnings),
        ("Then", shlex.join([*command, "--out", f"{out}-result"])),
    ]
    title = f"Give the auditor this fingerprint before labelling starts:\n{hashed}"
    return Shown(headed(title, details), {**hashes, **counts, **rest})


def _rows_needed(
    given: Sample, pilot: Pilot, design_for: Callable[[int], Design]
) -> tuple[int, str]:
    """With what that forecast rests on."""
    if not (rules := (plan := (population := pilot.population).job.plan).targets):
        raise InputError("give --rows, or a target to plan for with --require or --max-error")
    if like := given.like:
        return _most(from_pilot(load_certificate(like), rules, _POWER, None)), f"if like {like}"
    if plan.sampling.group is not None:
        job = replace(population.job, plan=replace(plan, sampling=Independent()))
        alone = replace(pilot, population=replace(population, job=job))
        draws, why = _rows_needed(given, alone, partial(proportional, alone.population))
        units, groups = population.units(Design(()))
        return draws * len(units) // len(groups), f"{why}, and all rows of a group err together"
    if given.expect:
        found = forecasts(plan, given, _POWER, None)
        return _most(found), "if it is as you expect and the rows were drawn at random"
    remedy = "give --rows, or say what you --expect, as in 'error=0.03'"
    try:
        has_chances = pilot.are_probabilities
    except InputError:
        raise InputError(remedy) from None
    if not has_chances:
        raise InputError(f"the scores are no probabilities, so they forecast nothing; {remedy}")
    n, size = _FIRST_GUESS, len(population.rows)
    for _ in range(2):  # the best strata depend on the number of draws
        n = _most(from_pilot(pilot.certificate(design_for(min(n, size))), rules, _POWER, None))
    return n, "if the scores are true probabilities"


def _most(found: list[Forecast]) -> int:
    if hopeless := next((one for one in found if not one.rows_needed), None):
        raise InputError(
            f"no number of rows would prove {hopeless.requirement}, as it is expected to be "
            f"{number(hopeless.expected)}; relax it, or give --rows"
        )
    return max(one.rows_needed or 0 for one in found)
