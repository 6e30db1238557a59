"""The learners from experts on a table whose columns are forecasters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genbound.certificate.certificate import Certificate
from genbound.certificate.records import DataRecord
from genbound.core.errors import InputError
from genbound.core.layout import columns
from genbound.core.sample import Sample
from genbound.online import AdaHedge, Hedge, RandomizedWeightedMajority, WeightedMajority
from genbound.procedures.scoring import constant_guess
from genbound.tables import ReadOptions, read_labelled
from genbound.tables.files import read_raw
from genbound.tables.header import with_placeholders
from genbound.tables.labels import answer_key
from genbound.tables.names import match_columns
from genbound.tables.wording import counted, drop_flag, quoted

_SHOWN_EXPERTS = 10


@dataclass(frozen=True)
class Forecasts:
    """Labels as class numbers. A cell that names no class is NaN."""

    names: list[str]
    advice: NDArray[np.float32]
    outcomes: NDArray[np.intp]
    sample: Sample
    record: DataRecord
    rows_read: int
    warnings: tuple[str, ...]

    @classmethod
    def read(
        cls, path: Path, target: str, drop: Sequence[str], options: ReadOptions
    ) -> "Forecasts":
        table = read_labelled(path, target, drop=drop, options=options)
        names = list(table.features.columns)
        key_of = partial(answer_key, exact=options.exact_labels)
        keys, of_row = np.unique(table.label_keys, return_inverse=True)
        numbers = {key: number for number, key in enumerate(dict.fromkeys(map(key_of, keys)))}
        outcomes = np.array([numbers[key_of(key)] for key in keys])[of_row]

        # Read again as text: to a feature, a forecast of "None" or "007" would be a gap or a 7.
        raw = read_raw(path, [target], [target, *names], options)
        kept = np.isin(raw.lines, table.lines)
        advice, warnings = np.empty((len(outcomes), len(names)), np.float32), list(table.warnings)
        for index, position in enumerate(match_columns(names, with_placeholders(raw.names))):
            column, cells = raw.columns[position], table.features.iloc[:, index]
            said = [numbers.get(key_of(text), np.nan) for text in column.texts]
            advice[:, index] = np.array([*said, np.nan])[column.codes[kept]]
            unread = np.isnan(advice[:, index])
            if numbers.keys() == {"0", "1"} and _are_chances(cells.to_numpy()):
                labels = np.where(cells >= 0.5, numbers["1"], numbers["0"])
                advice[:, index] = np.where(cells.isna(), np.nan, labels)
                warnings.append(f"column {quoted(names[index])} holds chances; 0.5 or more is a 1")
            elif unread.any():
                remedy = f"; if it is no forecaster, add {drop_flag(names[index])}"
                warnings.append(
                    f"column {quoted(names[index])} names no label of the target in "
                    f"{counted(int(unread.sum()), 'row')}, counted as wrong"
                    + remedy
                    * bool(unread.mean() > 0.5)
                )
        if np.isnan(advice).mean(axis=0).min() > 0.5:
            raise InputError(
                f"no column forecasts {quoted(table.target)}; each must hold its labels, such as "
                f"{quoted(table.labels[0])}"
            )
        sample = Sample(table.features, table.label_keys, spellings=table.labels)
        record = DataRecord(table.digest, path.name)
        return cls(names, advice, outcomes, sample, record, table.rows_read, tuple(warnings))


def _are_chances(cells: NDArray[Any]) -> bool:
    if cells.dtype.kind != "f":
        return False
    return bool(((cells > 0) & (cells < 1)).any() and not ((cells < 0) | (cells > 1)).any())


@dataclass(frozen=True)
class ExpertReport:
    learners: list[dict[str, Any]]
    experts: list[dict[str, Any]]
    """Best first, with the certified predictor's weight for each."""
    certificate: Certificate

    @classmethod
    def of(cls, table: Forecasts, shrink: float, delta: float, seed: int) -> "ExpertReport":
        (rounds, count), rows = table.advice.shape, (table.advice, table.outcomes)
        learners = [
            WeightedMajority(count, shrink),
            RandomizedWeightedMajority(count, shrink, random_state=seed),
            Hedge(count, horizon=rounds, random_state=seed),
            AdaHedge(count, random_state=seed),
        ]
        # One learner is named beforehand, so that no choice spends δ.
        batch = learners[-1].certify(*rows, delta=delta, random_state=seed)
        results = [learner.run(*rows).to_dict() for learner in learners]
        losses = learners[0].expert_losses
        experts = [
            {"name": table.names[i], "mistakes": int(losses[i]), "weight": float(batch.weights[i])}
            for i in np.argsort(losses, kind="stable")
        ]
        certificate = replace(
            batch.certificate_,
            data=table.record,
            constant_guess=constant_guess(table.sample),
            warnings=table.warnings,
        )
        return cls(results, experts, certificate)

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.certificate.to_dict(),
            "rounds": self.certificate.n_rows,
            "best_expert": self.experts[0],
            "learners": self.learners,
            "experts": self.experts,
        }

    def __str__(self) -> str:
        learners = [["learner", "mistakes", "proven bound", "as drawn"]] + [
            [
                found["name"],
                f"{found['loss']:,.1f}" if found["randomized"] else f"{found['loss']:,.0f}",
                f"{np.ceil(found['bound'] * 10) / 10:,.1f}",
                f"{found['mistakes']:,.0f}" if found["randomized"] else "",
            ]
            for found in self.learners
        ]
        experts = [["expert", "mistakes", "weight"]] + [
            [expert["name"], f"{expert['mistakes']:,}", f"{expert['weight']:.3f}"]
            for expert in self.experts[:_SHOWN_EXPERTS]
        ]
        if (more := len(self.experts) - _SHOWN_EXPERTS) > 0:
            experts.append([f"and {more:,} more", "", ""])
        return "\n\n".join(
            [
                "In the table's order. These bounds hold on any sequence, and a randomized "
                "learner's\nmistakes are averaged over its draws.",
                columns(learners, "<>>>"),
                columns(experts, "<>>"),
                "For new rows, follow an expert drawn by these weights. Only if the rows are\n"
                "independent, which a time series seldom is, does this hold:",
                str(self.certificate),
            ]
        )
