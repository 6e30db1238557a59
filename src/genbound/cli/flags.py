"""Flags as the attributes of a class, and the families of them that commands inherit."""

import csv
import shutil
import sys
from collections.abc import Collection
from contextlib import nullcontext
from functools import cached_property
from inspect import Parameter, get_annotations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, get_origin

from typer import Argument, Context, Option

from genbound.core.errors import InputError

if TYPE_CHECKING:
    from genbound.tables import ReadOptions

PIPED = "piped table"
"""The name under which a certificate records a table that came through a pipe."""


class _Flag(NamedTuple):
    metavar: str | None
    text: str
    default: Any
    spelt: tuple[str, ...] = ()
    is_argument: bool = False

    def parameter(self, name: str, kind: Any) -> Parameter:
        keep = None
        if self.metavar in ("TABLE", "DATA", "PATH"):
            keep = _each_kept if get_origin(kind) is list else _kept_if_piped
        about: dict[str, Any] = {"metavar": self.metavar, "help": self.text, "callback": keep}
        if self.is_argument:
            declared = Argument(self.default, show_default=False, **about)
        else:
            declared = Option(self.default, *(self.spelt or [flag_for(name)]), **about)
        return Parameter(name, Parameter.KEYWORD_ONLY, default=declared, annotation=kind)


def takes(metavar: str, text: str, default: Any = None, *spelt: str) -> Any:
    """A flag with a value, named after its attribute. With the default `...`, it is required."""
    return _Flag(metavar, text, default, spelt)


def switch(text: str, *spelt: str) -> Any:
    return _Flag(None, text, False, spelt)


def argument(metavar: str, text: str, default: Any = ...) -> Any:
    return _Flag(metavar, text, default, is_argument=True)


def flag_for(name: str) -> str:
    return "--" + name.replace("_", "-")


def _each_kept(context: Context, given: list[Path] | None) -> list[Path]:
    return [_kept_if_piped(context, path) for path in given or ()]


def _kept_if_piped(context: Context, given: Any) -> Any:
    """A table is read more than once, so a pipe is kept in a private file until the run ends."""
    if given is None or not ((is_standard := str(given) == "-") or Path(given).is_fifo()):
        return given
    if is_standard and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("- stands for the standard input; pipe a table into the command")
    copy = Path(context.with_resource(TemporaryDirectory()), PIPED)
    with (
        nullcontext(sys.stdin.buffer) if is_standard else Path(given).open("rb") as pipe,
        copy.open("wb") as file,
    ):
        shutil.copyfileobj(pipe, file)
    if not copy.stat().st_size:
        raise InputError(f"nothing came through {given}; check the command that feeds it")
    return copy


class Flags:
    """An instance holds the values of one run. A repeatable flag that was not given is `[]`."""

    leaves_out: ClassVar[Collection[str]] = ()
    """Inherited flags that a command does not offer. They keep their defaults."""

    def __init__(self, context: Context, **values: Any) -> None:
        self.context = context
        for name, kind in self.kinds().items():
            value = values.get(name, getattr(self, name).default)
            setattr(self, name, list(value or ()) if get_origin(kind) is list else value)

    @classmethod
    def kinds(cls) -> dict[str, Any]:
        """Each flag's type, with a class's own flags before those that it inherits."""
        families = cls.__mro__[: cls.__mro__.index(Flags)]
        return {name: kind for one in families for name, kind in get_annotations(one).items()}

    @classmethod
    def parameters(cls) -> list[Parameter]:
        """For Typer, with the required ones first."""
        kinds = cls.kinds()
        names = sorted(kinds, key=lambda name: getattr(cls, name).default is not ...)
        return [getattr(cls, n).parameter(n, kinds[n]) for n in names if n not in cls.leaves_out]

    def of(self, *which: "str | type[Flags]") -> dict[str, Any]:
        """Those that were given, among the named flags and those that each family declares."""
        return {
            name: value
            for one in which
            for name in ([one] if isinstance(one, str) else get_annotations(one))
            if (value := getattr(self, name)) not in (getattr(type(self), name).default, [])
        }


_TABLE = "A CSV, TSV, JSON, Parquet, Feather or xlsx file, a folder of them, or - for a pipe"
TABLE = argument("TABLE", f"{_TABLE}.")
TABLE_OR_IMAGES = argument("DATA", f"{_TABLE}; or images, as an .npz file or a folder.")
FOLDER = argument("DIR", "A folder that genbound wrote.")
DROP = takes("COL", "A column to leave out. Repeatable.")
SEED = takes("N", "Fixes the shuffle and the training.", 0)
FINGERPRINT = switch("Only print the hash for an auditor who picks the seed.")
TRAIN = takes("TABLE", "The training rows, to find overlap.")
JOIN = takes("TABLE", "A second table, with the predictions.")
MODELS = takes("FILE", "A model's file, or a genbound folder. Repeatable.")
RIVAL = takes("FILE", "The model to compare with.")
PICKLE = switch("Open a pickled model. Opening one can run any code, so only for a file you trust.")


class Prints(Flags):
    json: bool = switch("Print one JSON object and nothing else.")


class Saves(Prints):
    out: Path | None = takes("DIR", "The result folder. Default: a new one.")
    overwrite: bool = switch("Replace an earlier result at --out.")


class Notation(Flags):
    sep: str | None = takes("CHAR", "The separator, if it is not recognised.")
    encoding: str | None = takes("NAME", "The encoding, if it is not UTF-8.")
    sheet: str | None = takes("NAME", "The sheet of an xlsx file.")
    decimal: str | None = takes(".|,", "The decimal mark, if it is ambiguous.")
    date_order: str | None = takes("dmy|mdy", "How to read 01/02/2024.")


class Reading(Notation):
    """For a command whose labels no result folder has settled."""

    exact_labels: bool = switch("Keep labels such as a and A, or 1 and 1.0, apart.")

    @cached_property
    def options(self) -> "ReadOptions":
        from genbound.tables import ReadOptions

        return ReadOptions(**self.of(Notation, Reading))


class Choices(Reading):
    """The flags that make a `Plan`."""

    group: list[str] = takes(
        "COL", "What rows share, such as a patient. The bound is for new ones."
    )
    time: str | None = takes("COL", "When each row arose. The latest certify, for a later period.")
    independent: bool = switch(
        "Declare that new rows come from the same customers and period as these."
    )
    declare: list[str] = takes("WHAT", "Settle a doubt that stopped a run; its message names WHAT.")
    metric: list[str] = takes(
        "NAME", "Such as error, recall, f1 or auc; a wrong name lists all. Repeatable."
    )
    require: list[str] = takes(
        "RULE", "Such as 'recall>=0.55'. Exit 1 unless all are proved. Repeatable."
    )
    cutoff: str | None = takes(
        "T|auto", "Say the positive class from this score on; auto meets --require."
    )
    coverage: float | None = takes(
        "P", "Certify intervals, or sets of classes, that hold this share."
    )
    strata: str | None = takes("COL", "The strata of a stratified sample.")
    weight: str | None = takes(
        "COL", "How many rows of the population each row of a stratum stands for."
    )
    plan: Path | None = takes("FILE", "A TOML file of further choices, such as require = [...].")
    positive: str | None = takes("LABEL", "The class that a rate is about.")
    per_class: bool = switch("Also bound each class.")
    by: list[str] = takes("COL", "Also bound each value of this column. Repeatable.")
    costs: Path | None = takes("TABLE", "A column 'truth', and one for each prediction.")
    tolerance: str | None = takes("T", "Regression: a miss above T is an error.")
    clip: str | None = takes("M", "Cut each miss or loss at M, chosen beforehand.")
    baseline: list[str] = takes("COL", "Bound the loss less that of these predictions.")
    baseline_score: str | None = takes("COL", "The baseline's scores, beside its answers.")
    baseline_model: Path | None = RIVAL
    abstain: bool = switch("Choose a confidence threshold that meets --max-error.")
    threshold: float | None = takes("T", "Abstain below this fixed confidence.")
    tried: int = takes("K", "How many models you scored on these rows.", 1)
    anytime: bool = switch("Stay valid when you look again as labels arrive.")
    max_error: float | None = takes("R", "Exit 1 unless the bound is within R.")
    delta: float = takes("D", "The chance allowed for a false claim.", 0.05)


def choices_but(*offered: str) -> set[str]:
    return get_annotations(Choices).keys() - offered


class Opens(Choices):
    """For a command that may open a model's file."""

    drop: list[str] = DROP
    classes: str | None = takes("A,B,...", "Names for a model's classes 0, 1, ...")
    allow_pickle: bool = PICKLE

    @property
    def class_names(self) -> tuple[str, ...] | None:
        """One that holds a comma is quoted, as in a CSV file."""
        if self.classes is None:
            return None
        return tuple(next(csv.reader([self.classes], skipinitialspace=True), []))


class Answers(Opens):
    id: str | None = takes("COL", "The column that names each row.")
    prediction: list[str] = takes("COL", "A column of predictions. Repeat for candidates.")
    score: list[str] = takes("COL", "A column of scores for the positive class. Repeatable.")
    grade: list[str] = takes("COL", "A column that passes, fails or grades each answer.")
    grade_range: str | None = takes("LOW,HIGH", "The worst grade and the best.")
    spread: str | None = takes("COL", "For intervals: a column in proportion to each one's width.")
    probabilities: str | None = takes(
        "PREFIX", "For sets: columns named so, and then by their class."
    )
    model: list[Path] = MODELS
    loss: list[str] = takes("COL", "A column of each row's loss, instead of predictions.")
    confidence: str | None = takes("COL", "The confidence of each prediction, to abstain.")


class Expects(Flags):
    expect: list[str] = takes("FIGURE", "Such as 'recall=0.7', for --require. Repeatable.")
    prevalence: float | None = takes("P", "The share of positive rows.")
    slice_share: float | None = takes("S", "The share of the smallest slice.")
    like: Path | None = takes("DIR", "A pilot's result, in place of --expect.")


class Again(Notation):
    """What a result folder cannot hold."""

    data: Path | None = takes("DATA", "The certified table or images, to re-score.")
    model: list[Path] = MODELS
    baseline_model: Path | None = RIVAL
    join: Path | None = JOIN
    allow_pickle: bool = PICKLE
    lock: Path | None = takes("DIR", "What `sample` wrote for this certificate.")
    population: Path | None = takes("TABLE", "The locked population, to draw from it again.")
    seed: int | None = takes("N", "The seed that you chose for `fit` or `sample`.")
    fingerprint: str | None = takes("HASH", "The one that you were given beforehand.")
