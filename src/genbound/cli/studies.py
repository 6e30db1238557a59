"""`genbound explain`, `genbound margins` and `genbound experts`."""

from genbound.certificate.plan import Plan
from genbound.certificate.records import Roles
from genbound.cli.choices import plan_from
from genbound.cli.commands import Experts, Explain, Margins, Study
from genbound.cli.output import Shown, result_text, verify_command
from genbound.core.errors import InputError
from genbound.procedures.labelled import LabelledRows
from genbound.procedures.outside.models import open_model
from genbound.procedures.training import Training
from genbound.results.folder import check_destination
from genbound.store import atomic
from genbound.studies.expert_table import ExpertReport
from genbound.studies.ladder import climb
from genbound.studies.margin_table import FILES, MarginReport, trained
from genbound.studies.rungs import training_text

_MOST_ROUNDS = 100_000


def explain(given: Explain) -> Shown:
    training = Training(given.learner, plan := plan_from(given), given.seed)
    check_destination(given.out, overwrite=given.overwrite)
    ladder = climb(training, file := _read(given, plan))
    folder, certificate = ladder.save(given.out, overwrite=given.overwrite), ladder.certificate
    details = [("Table", file.summary(certificate.origin.unused)), *ladder._details()]
    text = result_text(certificate, details, None, folder, verify_command(folder, given.table))
    text += f"\n\n{ladder.table()}"
    if ladder.training_bound:
        text += f"\n\n{training_text(ladder.training_bound)}"
    return Shown(text, {**ladder.to_dict(), "rows_read": file.rows_read, "folder": str(folder)})


def margins(given: Margins) -> Shown:
    parts, model, out = " ".join(given.rounds).replace(",", " ").split(), given.model, given.out
    if not all(part.isdecimal() and 0 < int(part[:9]) <= _MOST_ROUNDS for part in parts):
        raise InputError(
            f"--rounds is {','.join(given.rounds)!r}; give whole numbers from 1 to {_MOST_ROUNDS}, "
            "such as 5,100,1000"
        )
    if model is not None and given.of("learner", "depth"):
        raise InputError("--model is already trained; leave out --learner and --depth")
    if model is None and given.classes is not None:
        raise InputError("--classes names the classes of a --model; leave it out")
    if given.depth is not None and given.depth < 1:
        raise InputError(f"--depth is {given.depth}; give a whole number from 1")
    training = Training(given.learner or "adaboost", plan := plan_from(given), given.seed)
    if out is not None:
        atomic.check_folder_is_free(out, overwrite=given.overwrite, ours=FILES)
    file, counts = _read(given, plan), list(map(int, parts))
    if model is None:
        fitted = trained(training, file.sample, counts, given.depth)
    else:
        fitted = open_model(model, given.class_names, allow_pickle=given.allow_pickle)
    report = MarginReport.of(fitted, file, counts, plan, given.grid, None if model else given.seed)
    text = f"{file.summary()}\n\n{report}"
    if out is not None:
        atomic.write_folder(out, report.files(), overwrite=given.overwrite, ours=FILES)
        text += f"\n\nWrote {', '.join(FILES)} in {out}"
    run = {"rows_read": file.rows_read, "folder": out and str(out)}
    return Shown(text, report.to_dict() | run)


def experts(given: Experts) -> Shown:
    table = given.table, given.target, given.drop, given.options
    report = ExpertReport.of(*table, given.shrink, plan_from(given), given.seed)
    return Shown(str(report), report.to_dict())


def _read(given: Study, plan: Plan) -> LabelledRows:
    columns = Roles(target=given.target, drop=tuple(given.drop))
    return LabelledRows.read(given.table, columns, given.options, plan)
