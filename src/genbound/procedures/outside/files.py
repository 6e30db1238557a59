"""Certifying from tables on disk: columns of predictions, or a model's file."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.core.errors import InputError
from genbound.evaluate.findings import Candidate, Source, issue
from genbound.evaluate.tally import (
    BASELINE,
    GROUP,
    TRUTH,
    Tally,
    answer_role,
    confidence_role,
    slice_role,
)
from genbound.procedures.outside.file_checks import repeated_ids, training_overlap
from genbound.tables import ReadOptions
from genbound.tables.batch import Batch
from genbound.tables.joining import ID, join
from genbound.tables.names import fold
from genbound.tables.stream import ColumnStream, header_of, whole
from genbound.tables.wording import quoted


@dataclass(frozen=True, kw_only=True)
class Columns:
    """What the columns are for. A certificate carries this for a replay."""

    target: str | None = None
    predictions: Sequence[str] = ()
    baseline: str | None = None
    confidence: str | None = None
    id: str | None = None
    drop: Sequence[str] = ()
    classes: Sequence[str] | None = None


@dataclass(kw_only=True)
class FileJob:
    plan: Plan
    table: Path
    columns: Columns
    options: ReadOptions = field(default_factory=ReadOptions)
    models: Sequence[Path] = ()
    baseline_model: Path | None = None
    join: Path | None = None
    train: Path | None = None
    allow_pickle: bool = False
    rows_read: int = field(init=False, default=0)
    _notes: list[str] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        columns, plan = self.columns, self.plan
        if not columns.predictions and not self.models:
            raise InputError("name the predictions with --prediction COL, or the --model FILE")
        if columns.target is None and (plan.metric != "loss" or self.scores_a_model):
            raise InputError("name the column of true values with --target")
        if plan.metric == "loss" and self.scores_a_model:
            raise InputError("--loss names a column of losses, so it needs no model")
        if self.join is not None and (columns.id is None or self.scores_a_model):
            raise InputError("--join needs --id, the column that both files have, and no --model")
        if self.join is None and columns.target is not None and plan.metric != "loss":
            answers = filter(None, [*columns.predictions, columns.baseline])
            if columns.target.strip() in map(str.strip, answers):
                raise InputError(f"{quoted(columns.target)} is the truth; name the predictions")
        if plan.k is not None and columns.predictions and len(columns.predictions) != plan.k:
            raise InputError(
                f"top-{plan.k} needs {plan.k} --prediction columns, one for each guess"
            )
        if columns.confidence is not None and len(self._column_candidates) + len(self.models) > 1:
            raise InputError("--confidence belongs to one model; certify one, with --tried")
        if plan.thresholds and columns.predictions and columns.confidence is None:
            raise InputError("to abstain, name the column of confidences with --confidence")

    @property
    def scores_a_model(self) -> bool:
        return bool(self.models) or self.baseline_model is not None

    @property
    def _column_candidates(self) -> list[Sequence[str]]:
        names = list(dict.fromkeys(self.columns.predictions))
        return [self.columns.predictions] if self.plan.k and names else [[name] for name in names]

    def run(self) -> Certificate:
        rows, answers = self._roles()
        candidates = [
            Candidate(f"the predictions in {', '.join(map(quoted, names))}")
            for names in self._column_candidates
        ]
        stream = self._stream(self.table, rows if self.join else rows | answers)
        batches: Iterable[Batch] = stream
        digest, baseline = "", None
        if self.join is not None:
            batches = [self._joined(stream, answers)]
        elif self.scores_a_model:
            from genbound.procedures.outside.file_models import score_files  # loads every learner

            scored = score_files(self, stream, len(candidates), set((rows | answers).values()))
            batches, digest, baseline = [scored.batch], scored.features_digest, scored.baseline
            candidates += scored.candidates
            self._notes += scored.warnings
        header = header_of(self.table, stream.wanted, self.options)
        in_use = {
            fold(name)
            for name in (*answers.values(), *self.columns.drop, self.columns.target)
            if name
        }
        others = [name for name in header if fold(name) not in in_use]
        if self.plan.group is None:
            self._notes += repeated_ids(self.table, others, self.options)
        if self.train is not None:
            keys = {"id": self.columns.id, "group": self.plan.group}
            self._notes += training_overlap(self.table, self.train, others, keys, self.options)
        tally = Tally(self.plan, len(candidates))
        for batch in batches:
            tally.add(batch)
        self.rows_read = tally.rows_read
        notes = list(dict.fromkeys([*stream.notes, *self._notes]))
        name = self.table.resolve().name
        return issue(tally, candidates, Source(name, self._reading(), digest, notes, baseline))

    def _roles(self) -> tuple[dict[str, str], dict[str, str]]:
        """Column names by role: those that describe the rows, and those that answer."""
        plan, columns = self.plan, self.columns
        rows = {TRUTH: columns.target if plan.metric != "loss" else None, GROUP: plan.group}
        rows |= {slice_role(position): name for position, name in enumerate(plan.by)}
        answers = {BASELINE: columns.baseline, confidence_role(0): columns.confidence}
        for candidate, names in enumerate(self._column_candidates):
            answers |= {answer_role(candidate, rank): name for rank, name in enumerate(names)}
        return _given(rows), _given(answers)

    def _stream(self, path: Path, roles: dict[str, str]) -> ColumnStream:
        numeric = ("confidence", *(TRUTH, BASELINE, "answer") * self.plan.is_numeric)
        numbers = {role: name for role, name in roles.items() if role.startswith(numeric)}
        texts = {role: name for role, name in roles.items() if role not in numbers}
        if self.join is not None and self.columns.id is not None:
            texts[ID] = self.columns.id
        return ColumnStream(path, texts, numbers, self.options)

    def _joined(self, truth: ColumnStream, answers: dict[str, str]) -> Batch:
        assert self.join is not None
        second, batches = self._stream(self.join, answers), []
        for stream in (truth, second):
            try:
                batches.append(whole(stream))
            except InputError as error:
                raise InputError(f"in {stream.path.name}: {error}") from None
        names = self.table.name, self.join.name
        batch, notes = join(batches[0], batches[1], names, exact=self.options.exact_labels)
        self._notes += [*(f"in {self.join.name}: {note}" for note in second.notes), *notes]
        return batch

    def _reading(self) -> dict[str, Any]:
        files = {"join": self.join, "baseline_model": self.baseline_model}
        recipe = {
            "plan": asdict(self.plan),
            "columns": asdict(self.columns),
            "models": [path.resolve().name for path in self.models],
            **{name: path and path.resolve().name for name, path in files.items()},
        }
        return {"certify": recipe, **asdict(self.options)}


def _given(roles: dict[str, str | None]) -> dict[str, str]:
    return {role: name for role, name in roles.items() if name is not None}
