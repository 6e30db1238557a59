"""The table to draw from, with the model's answers, and the draw itself."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genbound import __version__
from genbound.certificate.declarations import LABELLED_ONLY
from genbound.certificate.plan import AUTO, Plan
from genbound.certificate.records import Roles
from genbound.core.arrays import Floats, Mask, Rows
from genbound.core.errors import InputError
from genbound.core.provenance import check_seed, derived_seed
from genbound.evaluate.answered import called_positive
from genbound.evaluate.answers import positive_position
from genbound.evaluate.outside import Source
from genbound.evaluate.roles import BASELINE, STRATUM, WEIGHT, answer_role, chance_role, score_role
from genbound.evaluate.tally import Tally
from genbound.procedures.audit.labels import counts_any_miss_alike
from genbound.procedures.audit.lock import ROW_NUMBER, Design, Lock
from genbound.procedures.outside.files import FileJob
from genbound.sampling.designs import FEWEST_DRAWS, Sampled, SampledGroups, group_codes
from genbound.store.archive import digest
from genbound.tables.batch import GROUP, TRUTH, Batch, Coded, refuse_gaps
from genbound.tables.formats import table_files
from genbound.tables.joining import ID, unique_ids
from genbound.tables.labels import FEW_CLASSES, answer_key, missing_markers
from genbound.tables.names import fold
from genbound.tables.wording import quoted
from genbound.tables.writing import as_csv

_KEPT = "kept "
_OPPOSITES = {"1": "0", "0": "1", "yes": "no", "no": "yes"}


@dataclass
class Population:
    job: FileJob
    """Its plan has no strata."""
    strata: str | None = None
    score: str | None = None
    """A column of scores that only guides the draw."""
    keep: tuple[str, ...] = ()
    """The columns that the labellers get."""
    name: str | None = None
    """That which its file had when it was locked."""

    def __post_init__(self) -> None:
        plan, columns = self.job.plan, self.job.columns
        if LABELLED_ONLY in plan.declared:
            raise InputError(f"every drawn row counts; leave out --declare {LABELLED_ONLY}")
        if plan.baseline and not plan.measure.reads_truth:
            raise InputError("a lock holds the grades of one model; leave out --baseline")
        if fold(columns.id or ROW_NUMBER) == fold(str(columns.target)):
            raise InputError("--id and --target name one column; give the labels another name")
        if columns.id is None and ROW_NUMBER in map(fold, self.keep):
            raise InputError(f"the row numbers go by the name {ROW_NUMBER!r}; name it with --id")
        hidden = *columns.predictions, *columns.scores, *columns.baseline, columns.confidence
        hidden += columns.baseline_score, self.score, columns.target
        if shown := [name for name in self.keep if fold(name) in map(fold, filter(None, hidden))]:
            raise InputError(f"the labellers must not see {quoted(shown[0])}; leave out its --keep")

    @cached_property
    def _read(self) -> tuple[Batch, Source]:
        texts = {_KEPT + name: name for name in self.keep}
        rows, source = self.job.whole(texts | ({STRATUM: self.strata} if self.strata else {}))
        if not len(rows):
            raise InputError(f"{self.job.table.name} has no rows below its header; export it again")
        if ID not in rows.columns:
            rows = rows.having(ID, Coded.from_numbers(np.arange(len(rows)) + 1))
        unique_ids(rows, self.job.table.name)
        for role in rows.columns.keys() & {GROUP, STRATUM}:
            refuse_gaps(rows, rows.columns[role].blank(), role, "fill it in")
        return rows, source

    @property
    def source(self) -> Source:
        return self._read[1]

    @cached_property
    def rows(self) -> Batch:
        """The columns that a certificate reads."""
        rows = self._read[0]
        own = {r: c for r, c in rows.columns.items() if not r.startswith((_KEPT, STRATUM, ID))}
        return Batch(own, rows.lines)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        plan, source, texts = self.job.plan, self.source, set[str]()
        for role, column in self.rows.columns.items():
            if role.startswith(("answer", BASELINE)) and isinstance(column, Coded):
                texts.update(column.texts[code] for code in np.unique(column.codes))
            elif role.startswith(chance_role(0)):
                texts.add(role.removeprefix(chance_role(0)))
        answers = sorted(texts.difference(missing_markers(texts)))
        named = *(source.classes or source.candidates[0].classes or answers), *(plan.costs or ())
        known = {self.key(text): text.strip() for text in reversed(named) if text.strip()}
        if plan.positive and len(known) < 2:  # it may be rare
            known.setdefault(self.key(plan.positive), plan.positive)
        if len(known) == 1 and (other := _OPPOSITES.get(*known)):
            known[other] = other
        return tuple(reversed(known.values()))

    def key(self, text: str) -> str:
        return answer_key(text, self.job.plan.exact_labels)

    @cached_property
    def positive(self) -> str:
        """The class that high scores speak for."""
        plan, classes = self.job.plan, self.classes
        if plan.has_positive:
            if not (classes or plan.positive):
                raise InputError("name the class that the scores are for, with --positive")
            return plan.positive or classes[positive_position(plan, classes)]
        if self.score is None:
            return classes[-1]
        return pd.Series(self.scores).groupby(self._said).mean().idxmax()

    @property
    def _said(self) -> Any:
        said = self.rows.columns[answer_role(0)]
        return np.array(list(map(self.key, said.texts)), object)[said.codes]

    @cached_property
    def scores(self) -> Floats:
        job, columns = self.job, self.job.columns
        if job.plan.cutoff == AUTO or job.plan.measure.is_numeric or job.plan.coverage:
            raise InputError("scores guide a draw only for classes at a fixed --cutoff, or for AUC")
        if job.plan.reads_scores:
            return self.rows.columns[score_role(0)]
        if self.score is None and not (job.models and self.classes):
            raise InputError("to guide the draw, name the model's scores with --score")
        roles = Roles(scores=(self.score,), id=columns.id) if self.score else columns
        positive = None if self.score else self.positive
        plan = Plan(metric="auc", positive=positive, by=job.plan.sliced, declared=job.plan.declared)
        models = job.models[: self.score is None]
        others = replace(roles, predictions=(), baseline=(), confidence=None)
        asked = replace(job, plan=plan, columns=others, models=models, baseline_model=None)
        rows = replace(asked, train=None).whole({})[0]
        refuse_gaps(rows, np.isnan(rows.columns[score_role(0)]), "score", "score every row")
        return rows.columns[score_role(0)]

    @cached_property
    def is_called(self) -> Mask:
        """The rows that the model calls positive."""
        if (cutoff := self.job.plan.cutoff) is not None:
            return called_positive(self.scores, cutoff)
        if answer_role(0) not in self.rows.columns:
            return np.zeros(len(self.rows), bool)
        return self._said == self.key(self.positive)

    def units(self, design: Design) -> tuple[Rows, Rows]:
        """Each row's unit, which is itself or its group, and each unit's stratum."""
        exact, columns = self.job.plan.exact_labels, self._read[0].columns
        if GROUP in columns:
            units = group_codes(columns[GROUP], exact)
            return units, np.zeros(units.max() + 1, int)
        strata = np.zeros(len(self.rows), int)
        if design.column is not None:
            strata = group_codes(columns[STRATUM], exact)
        elif design.edges is not None:
            bands = np.searchsorted(design.edges, self.scores, "right")
            bands[self.is_called] = len(design.edges) + 1
            strata = np.unique(bands, return_inverse=True)[1]
        return np.arange(len(strata)), strata

    def plan(self, design: Design) -> Plan:
        plan = self.job.plan
        known: dict[str, Any] = {"population": self.name or self.source.data.file}
        known |= {"size": len(self.rows), "basis": "drawn"}
        if (group := plan.sampling.group_column) is not None:
            return replace(plan, sampling=SampledGroups(column=group, **known))
        if len(design.draws) == 1:
            return replace(plan, sampling=Sampled(**known))
        is_split = design.edges is not None and len(self.source.candidates) == 1
        if is_split and answer_role(0) in self.rows.columns:  # a doubtful answer may be positive
            is_split = len(said := set(self._said)) == 2 and "" not in said
        sampling = Sampled(**known, splits_answers=is_split)
        return replace(plan, sampling=sampling, strata=design.column or "score", weight=WEIGHT)

    def check(self) -> None:
        """Refuse answers that could not be counted, whether or not their rows are drawn."""
        plan, source = self.job.plan, self.source
        if not plan.measure.reads_truth or plan.metric == "prediction-set":
            return
        said = self.rows.columns.get(answer_role(0))
        truth = Coded(np.zeros(len(self.rows), int), ["?"]) if said is None else said
        Tally(plan, len(source.candidates)).add(self.rows.having(TRUTH, truth))
        numbers = pd.to_numeric(pd.Series(self.classes, dtype=object), errors="coerce")
        is_named = source.classes or source.candidates[0].classes
        if not is_named and numbers.count() > FEW_CLASSES and np.ptp(numbers) > 2 * len(numbers):
            raise InputError(
                "the predictions look like a quantity; give --coverage, --tolerance or --clip or, "
                "if they are classes, name them with --classes"
            )
        if plan.has_positive:
            positive_position(plan, self.classes or [self.positive])
        if len(self.classes) < 2 and not (plan.measure.is_numeric or counts_any_miss_alike(plan)):
            raise InputError("the lock fixes the classes; name all true ones with --classes")

    def draw(self, design: Design, seed: int) -> tuple[Lock, bytes]:
        """The lock, and the labellers' file."""
        whole, source = self._read
        population = replace(source.data, sha256=file_hash(self.job.table))
        derived = derived_seed(check_seed(seed), str(population.sha256).encode())
        random = np.random.RandomState(derived)  # a frozen stream, so any NumPy repeats the draw
        units, strata = self.units(design)
        drawn = random.permutation(drawn_units(strata, design.draws, random))
        plan = self.plan(design)
        if len(drawn) < FEWEST_DRAWS:
            raise InputError(f"so few {plan.sampling.unit}s would prove nothing; raise --rows")
        order, sizes = np.argsort(units, kind="stable"), np.bincount(units)
        ends = np.cumsum(sizes)
        rows = np.concatenate([order[ends[one] - sizes[one] : ends[one]] for one in drawn])
        ids = np.array([text.strip() for text in whole.columns[ID][rows].strings()], object)
        columns: dict[str, Any] = self.rows.take(rows).columns | {ID: Coded.from_values(ids)}
        if GROUP in columns:  # a group that is drawn twice is two draws
            columns[GROUP] = Coded.from_numbers(np.repeat(np.arange(len(drawn)), sizes[drawn]))
        if plan.strata is not None:
            columns[STRATUM] = Coded.from_numbers(strata[rows])
            columns[WEIGHT] = (np.bincount(strata) / design.draws)[strata[rows]]
        texts = {r: c.strings().tolist() for r, c in columns.items() if isinstance(c, Coded)}
        lock = Lock(
            genbound_version=__version__,
            plan=plan,
            population=population,
            origin=source.origin,
            candidates=tuple(source.candidates),
            baseline=source.baseline,
            classes=self.classes,
            warnings=tuple(source.warnings),
            seed=seed,
            design=design,
            texts=texts,
            numbers={r: list(map(repr, c.tolist())) for r, c in columns.items() if r not in texts},
        )
        shown = {name: whole.columns[_KEPT + name][rows].strings() for name in self.keep}
        id_, label = self.job.columns.id or ROW_NUMBER, str(self.job.columns.target)
        sheet = pd.DataFrame({id_: ids} | shown | {label: ""}, dtype=object).drop_duplicates(id_)
        # Without this mark, Excel reads the file in another encoding.
        return lock, "\ufeff".encode() * (not (text := as_csv(sheet)).isascii()) + text


def drawn_units(strata: Rows, draws: tuple[int, ...], random: Any) -> Rows:
    """With replacement, so that every theorem for independent draws holds as it stands."""
    members = (np.flatnonzero(strata == at) for at in range(len(draws)))
    each = zip(members, draws, strict=True)
    return np.concatenate([own[random.randint(len(own), size=n, dtype="i8")] for own, n in each])


def file_hash(path: Path) -> str:
    """That of `sha256sum`. For a folder, the hash of its tables' hashes and names."""
    hashes = []
    for file in table_files(path):
        with file.open("rb") as content:
            name = f"  {file.relative_to(path).as_posix()}\n" * path.is_dir()
            hashes.append(hashlib.file_digest(content, "sha256").hexdigest() + name)
    return digest("".join(hashes).encode(errors="replace")) if path.is_dir() else hashes[0]
