"""`genbound demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from genbound.cli.commands import Demo
from genbound.cli.output import Shown, certified, showing_progress, verify_command
from genbound.learners.boosting.ahead import compiling_ahead

_INTRODUCTION = """\
Telling malignant from benign tumours in the Wisconsin diagnostic breast cancer data
(Wolberg, Street and Mangasarian), as scikit-learn ships it.
"""


def demo(given: Demo) -> Shown:
    if not given.json:
        print(_INTRODUCTION)
    with showing_progress("Starting (the first run compiles the learners)"), compiling_ahead():
        from sklearn.datasets import load_breast_cancer

        from genbound.certificate.plan import Plan
        from genbound.certificate.records import Roles
        from genbound.procedures.labelled import LabelledRows
        from genbound.procedures.training import Training
        from genbound.results.folder import DEMO_TABLE_FILE, check_destination, save_files
        from genbound.tables import ReadOptions

        check_destination(out := given.out, overwrite=given.overwrite)
        tumours = load_breast_cancer(as_frame=True)
        frame = tumours.data.assign(diagnosis=tumours.target_names[tumours.target])
        content = frame.to_csv(index=False).encode()
        with TemporaryDirectory() as scratch:
            (table := Path(scratch, DEMO_TABLE_FILE)).write_bytes(content)
            file = LabelledRows.read(table, Roles(target="diagnosis"), ReadOptions())
        result = Training(None, Plan(), seed=0).run(file)
        if out is not None:
            save_files({**result.files(), DEMO_TABLE_FILE: content}, out, overwrite=given.overwrite)
    check = verify_command(out, Path(out or "", DEMO_TABLE_FILE))
    more = "\n\nNow with your own table: genbound fit TABLE --target COLUMN"
    read = "Table", file.summary()
    return certified(given, result.certificate, read, file.rows_read, check, more)
