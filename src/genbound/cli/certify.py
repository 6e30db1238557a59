"""`genbound certify` and `genbound transfer`."""

from dataclasses import replace
from pathlib import Path

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.certificate.records import Roles
from genbound.cli.choices import job_from, plan_from
from genbound.cli.commands import Certify, Transfer
from genbound.cli.flags import Answers, Choices, Opens, Reading, Saves, flag_for
from genbound.cli.output import Shown, certified, verify_command
from genbound.core.errors import InputError
from genbound.results.folder import MODEL_FILE, check_destination, load_certificate
from genbound.results.result import Result

_BESIDE_A_LOCK = {"declare", "model", "allow_pickle", "grade", "loss", "id"}


def certify(given: Certify) -> Shown:
    models, rival, join, lock = given.model, given.baseline_model, given.join, given.lock
    inputs = [given.table, join, lock, rival, *models]
    check_destination(given.out, inputs, overwrite=given.overwrite)
    if lock is not None:
        (certificate, rows_read), models = _with_lock(given, lock), []
    elif given.scheduler is None:
        certificate, rows_read = _counted(given)
    else:
        from genbound.api.cluster import scheduler

        with scheduler(given.scheduler):
            certificate, rows_read = _counted(given)
    again = {"baseline_model": [rival], "join": [join], "lock": [lock]}
    is_pickled = bool(models or rival) and given.allow_pickle
    check = verify_command(given.out, given.table, is_pickled, model=models, **again)
    return _saved(given, certificate, rows_read, check)


def _counted(given: Certify) -> tuple[Certificate, int]:
    job = job_from(given, given.table, given.target, join=given.join, train=given.train)

    def run(plan: Plan) -> tuple[Certificate, int]:
        return (own := replace(job, plan=plan)).run(), own.rows_read

    return job.plan.or_for_numbers(run, is_open=not given.of("metric", "score", "grade", "loss"))


def _with_lock(given: Certify, folder: Path) -> tuple[Certificate, int]:
    from genbound.procedures.audit.labels import Labelling
    from genbound.procedures.audit.lock import read_lock

    lock, fingerprint = read_lock(folder)
    for name in given.of(Answers, Opens, Choices, "join", "train", Reading):
        if name not in _BESIDE_A_LOCK:
            raise InputError(f"the lock settles {flag_for(name)}; leave it out")
    for path in given.model:
        from genbound.procedures.outside.models import open_for_table

        model = open_for_table(path, lock.origin.columns.classes, allow_pickle=given.allow_pickle)
        if model.sha256 not in {one.sha256 for one in lock.candidates} - {None}:
            raise InputError(f"{path} is not the locked model; for another model, draw anew")
    labelling = Labelling(lock, fingerprint, given.declare)
    target = next(iter(given.grade or given.loss), given.target)
    return labelling.certify(given.table, target, given.id, given.options)


def transfer(given: Transfer) -> Shown:
    from genbound.procedures.outside.transfer import halved, transfer_files

    folder, table, model, old = given.folder, given.table, given.model, given.original_model
    if (given.prediction is None) == (model is None):
        raise InputError("name the new model once: --prediction COL or --model FILE")
    plan, original = plan_from(given), halved(load_certificate(folder), given.total_delta)
    if given.original is None and old is None and (folder / MODEL_FILE).is_file():
        old = folder
    if (given.original is None) == (old is None):
        raise InputError("name the certified model once: --original COL or --original-model FILE")
    check_destination(given.out, [folder, table, model, old], overwrite=given.overwrite)
    columns = Roles(
        predictions=() if given.prediction is None else (given.prediction,),
        baseline=() if given.original is None else (given.original,),
        drop=tuple(given.drop),
        classes=given.class_names,
    )
    job, is_trusted = (original, table, columns, given.options, plan), given.allow_pickle
    certificate = transfer_files(*job, model=model, original_model=old, allow_pickle=is_trusted)
    check = verify_command(given.out, table, is_trusted, model=[model], baseline_model=[old])
    return _saved(given, certificate, certificate.n_rows, check)


def _saved(given: Saves, certificate: Certificate, rows_read: int, check: str) -> Shown:
    if given.out is not None:
        Result(None, certificate).save(given.out, overwrite=given.overwrite)
    read = f"{certificate.data.file}: {rows_read:,} rows read, {certificate.rows.certifying:,} used"
    return certified(given, certificate, ("Table", read), rows_read, check)
