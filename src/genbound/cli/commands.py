"""Each command's help and flags. Its work is a function of the same name, which `app` finds."""

from pathlib import Path

from genbound.cli import flags
from genbound.cli.flags import argument, choices_but, switch, takes

# Written out, since the table of learners is too slow to import for `--help`. A test compares them.
LEARNER_HELP = (
    "auto (the default), adaboost, adaboost-star, arc-gv or lpboost; or, made for --no-holdout: "
    "forest, linear, kernel, tree, stumps, svm, pick-to-learn, pick-to-learn-fourier, "
    "dirichlet-margin, and the randomized dirichlet and progressive."
)
_KEEP = takes("DIR", "A folder to save the certificate in.")
_TRUTH = takes("COL", "The column of true values.")


class Demo(flags.Saves):
    """Train and certify a classifier on a real data set.

    The data are the Wisconsin breast cancer diagnoses (Wolberg, Street and Mangasarian) that
    scikit-learn ships. Nothing is written without --out.
    """

    out: Path | None = takes("DIR", "Keep the result and the table here.")


class Fit(flags.Saves, flags.Opens):
    """Train a model on a table or on images, and certify it.

    Images take no --learner, no baseline, and no option that names a column or reads a table. The
    default --out is the first free one of genbound-result, genbound-result-2 and so on. --anytime
    is refused, because each run trains another model.
    """

    table: Path = flags.TABLE_OR_IMAGES
    target: str | None = takes("COL", "A table's column of labels or numbers.")
    learner: str | None = takes("NAME", LEARNER_HELP)
    no_holdout: bool = switch("Compute the bound on the training rows themselves.")
    backbone: str | None = takes(
        "NAME", "For images or free text: a pretrained Hugging Face model."
    )
    effort: str = takes("low|normal|high", "Time to trade for tightness.", "normal")
    keep_rows: bool = switch("Let the saved model hold training rows and rare values.")
    seed: int = flags.SEED
    fingerprint: bool = flags.FINGERPRINT


class Predict(flags.Notation):
    """Label each row of a table, or each image, with a certified model.

    Each row gets one row, in order: the --keep columns, `prediction`, then `lower` and `upper` for
    certified intervals or `set` for certified sets (a JSON array in a CSV), and any
    `probability_CLASS`. No certificate says that the probabilities are calibrated. The prediction
    is empty where the model abstains, and for a row of units or totals or a repeated header. A
    folder of pictures also gets the column `file`.

    Columns are matched by name, and others are ignored. An unseen category counts as missing, with
    a warning. A --decimal or --date-order that was given to `fit` applies unless you give another.
    Bad input, or a folder that would fail `verify`, stops the run before any row is written.
    Parquet files, folders and text files over 16 MiB are read a batch at a time.

    Numbers keep every digit, and a kept text such as 007 stays text. In a CSV or TSV, a text that
    would start a spreadsheet formula gets an apostrophe in front. In JSON Lines, dates, decimals
    and infinity become text, and NaN becomes null. --out appears complete or not at all, and is
    never the input. Without --overwrite it replaces only earlier predictions, and only if no kept
    column would be lost.
    """

    folder: Path = flags.FOLDER
    table: Path = flags.TABLE_OR_IMAGES
    out: Path | None = takes("FILE", "A CSV, .tsv, .parquet or .jsonl. Default: print it.")
    keep: list[str] = takes("COL", "A column to copy into the output. Repeatable.")
    probabilities: bool = switch("Add each class's probability.")
    overwrite: bool = switch("Replace --out even if it holds no earlier predictions.")


class Export(flags.Prints, flags.Notation):
    """Write the model in DIR as an ONNX file, which runs without genbound.

    The model must be the default learner's. If the file's answers differ from the original's by
    more than rounding, nothing is written and the exit code is 1. Otherwise it prints the command
    that certifies the file.
    """

    folder: Path = flags.FOLDER
    onnx: Path = takes("FILE", "The .onnx file to write.", ...)
    data: Path | None = takes("TABLE", "Rows to check it on. Default: made-up ones.")
    overwrite: bool = switch("Replace an existing file.")


class Sample(flags.Expects, flags.Prints, flags.Answers):
    """Draw the rows to label, and lock the plan and the model before anybody labels them.

    With --grade or --loss, the labellers fill in that column. A lock is never replaced.

    The JSON has `fingerprint`, `before_seed`, `population_sha256`, the `rows` to label, and the
    `draws` from each stratum.
    """

    table: Path = flags.TABLE
    out: Path | None = takes("DIR", "A new folder for rows.csv and the lock.")
    rows: int | None = takes("N", "The draws. Default: what the plan needs.")
    stratify: bool = switch("Draw by score, so that the bound is tightest.")
    keep: list[str] = takes("COL", "A column for rows.csv. Repeatable.")
    target: str = takes("COL", "What to call the empty column of labels.", "label")
    seed: int = takes("N", "Fixes the draw. An auditor may choose it.", 0)
    fingerprint: bool = flags.FINGERPRINT
    train: Path | None = flags.TRAIN
    leaves_out = ("time", "anytime", "weight")


class Certify(flags.Saves, flags.Answers):
    """Certify a model that you already have, on labelled rows that it has not seen.

    --id names the column to --join on. It also refuses repeated ids, and hashes the ids. Nothing is
    written without --out.
    """

    table: Path = flags.TABLE
    target: str | None = _TRUTH
    lock: Path | None = takes("DIR", "What `sample` wrote. It settles all but the labels.")
    join: Path | None = flags.JOIN
    train: Path | None = flags.TRAIN
    scheduler: str | None = takes("ADDRESS", "Score on this Dask cluster.")
    out: Path | None = _KEEP


class Transfer(flags.Saves, flags.Opens):
    """Carry the certificate in DIR over to a changed model, using unlabelled rows."""

    folder: Path = flags.FOLDER
    table: Path = flags.TABLE
    prediction: str | None = takes("COL", "The new model's predictions.")
    model: Path | None = takes("FILE", "The new model's file.")
    original: str | None = takes("COL", "The certified model's predictions.")
    original_model: Path | None = takes("FILE", "The certified model, if DIR lacks it.")
    total_delta: float | None = takes("D", "In all. Default: the certificate's.", None, "--delta")
    out: Path | None = _KEEP
    leaves_out = choices_but("max_error", "independent", "declare")


class Sign(flags.Prints, flags.Again):
    """Verify a result, write its report and rules afresh, and sign every file in its folder."""

    folder: Path = flags.FOLDER
    key: Path = takes("FILE", "An OpenSSH private key of the type ed25519.", ...)
    overwrite: bool = switch("Replace an earlier signature.")


class Verify(flags.Prints, flags.Again):
    """Check a certificate against its evidence, model, data, lock and signature.

    The exit code says whether the certificate is true, not whether it met its target. To replay a
    result of `certify` or `transfer`, name again any --model, --join and --baseline-model (for a
    transfer, the original).

    16 digits of a --fingerprint will do. That of `fit` needs --data. With --seed, a lock's is the
    one from `sample --fingerprint`, and needs --lock. For a locked result, --data needs --lock too.

    The JSON has `verified`, and then either `reason`, or `level`, `gate`, `checked`, `not_checked`,
    the certificate's keys and, with --key, `signature`.
    """

    folder: Path = flags.FOLDER
    key: Path | None = takes("FILE.pub", "Check that this key signed every file.")


class Monitor(flags.Prints, flags.Answers):
    """Read labelled rows in order, and exit 1 once the risk has provably risen above a limit.

    The JSON has `limits`, `not_watched` and `alarms`. Each alarm has its `goal`, `limit` and
    `slice`, the rows `since` and `proved_at`, and the loss `observed` between them.
    """

    table: Path = flags.TABLE
    target: str | None = _TRUTH
    against: Path | None = takes("DIR", "Watch the limits of this certificate, with its model.")
    leaves_out = ("strata", "weight", "coverage", "per_class", "abstain", "tried", "anytime")


class Report(flags.Prints):
    """Check a result folder, and write its report as one HTML page.

    The JSON has the certificate's keys, the path as `report`, and any `markdown`.
    """

    folder: Path = flags.FOLDER
    out: Path | None = takes("FILE", "Where to write. Default: report.html in DIR.")
    markdown: bool = switch("A Markdown summary instead, printed if --out is left out.")
    overwrite: bool = switch("Replace a file at --out that is no earlier page.")


class Bound(flags.Prints):
    """Evaluate a bound from numbers alone.

    For example: genbound bound holdout errors=40 n=2000 delta=0.05
    """

    name: str | None = argument("NAME", "A name from --list.", None)
    settings: list[str] = argument("KEY=VALUE", "Its arguments.", None)
    listing: bool = switch("List every bound.", "--list")
    explain: bool = switch("Show this help, or that of NAME.", "--help", "-h")


class Plan(flags.Expects, flags.Prints, flags.Choices):
    """Plan how many rows a certificate needs.

    With --target: the rows needed. With --rows: what they can certify. With both: their chance of
    reaching the target, too. The plan is for a hold-out, unless a class is described. With
    --require: the rows that each requirement needs. --group, --time, --strata, --anytime, --abstain
    and --threshold need --like.
    """

    true_risk: float | None = takes("E", "The error that you expect, as 0.05.")
    target: float | None = takes("R", "The error that you want to certify.")
    rows: float | None = takes("N", "The rows that you have.")
    power: float = takes("P", "The wanted chance of success.", 0.8)
    models: float = takes("K", "Plan for the best of K fixed models.", 1)
    vc_dimension: float | None = takes("D", "Plan for training within a VC class.")
    leaves_out = choices_but(
        *("metric", "require", "plan", "cutoff", "by", "per_class", "tried", "delta"),
        *("group", "time", "strata", "anytime", "abstain", "threshold"),
    ).union(flags.Reading.kinds())


class Study(flags.Choices):
    table: Path = flags.TABLE
    target: str = takes("COL", "The column of labels.", ...)
    seed: int = flags.SEED
    drop: list[str] = flags.DROP
    leaves_out = choices_but("delta", "independent", "declare")


class Explain(flags.Saves, Study):
    """Show every bound that applies to one model, term by term."""

    learner: str | None = takes("NAME", "A learner of `fit`. Default: boosted stumps.")
    leaves_out = choices_but("delta", "group", "independent", "declare")


class Reproduce(flags.Saves, flags.Reading):
    """Rerun a published experiment, and say whether its finding appears.

    The exit code is 0 either way. The default --out is a new folder genbound-NAME. The JSON has the
    keys of its result.json, and `folder`.
    """

    name: str | None = argument("NAME", "An experiment from --list.", None)
    data: list[Path] = takes("PATH", "Your own table (some take several), or images.")
    target: list[str] = takes("COL", "The column of labels, for each table or for all.")
    drop: list[str] = flags.DROP
    offline: bool = switch("Download nothing: use data that scikit-learn ships.")
    listing: bool = switch("List the experiments.", "--list")
    out: Path | None = takes("DIR", "A folder for the figure and numbers.")


class Margins(flags.Saves, Study, flags.Opens):
    """Show a model's margins, and the bounds that follow from them."""

    learner: str | None = takes("NAME", "What to train on all rows. Default: adaboost.")
    model: Path | None = takes("FILE", "A model's file, or a genbound folder.")
    rounds: list[str] = takes("N,N,...", "The rounds to look at.")
    depth: int | None = takes("N", "Of a booster's trees. Default: stumps.")
    grid: int | None = takes("N", "Declares features binned beforehand, as 0 to N-1.")
    out: Path | None = takes("DIR", "A folder for two CSV files and the plot.")


class Experts(flags.Prints, Study):
    """Learn online from a table whose columns are forecasters."""

    shrink: float = takes("B", "Weighted Majority's factor for a mistake.", 0.5)
