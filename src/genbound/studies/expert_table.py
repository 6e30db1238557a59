"""The learners from experts on a table whose columns are forecasters."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.certificate.records import DataRecord
from genbound.checks.copied_files import refuse_copied_files
from genbound.core.arrays import Array, Labels, Singles
from genbound.core.errors import InputError
from genbound.core.layout import columns
from genbound.core.sample import Sample
from genbound.evaluate.spellings import check_truth, skips_markers
from genbound.online import AdaHedge, Hedge, RandomizedWeightedMajority, WeightedMajority
from genbound.procedures.scoring import constant_guess
from genbound.sampling.designs import DependentRows
from genbound.tables import LabelledTable, ReadOptions, read_labelled
from genbound.tables.batch import Coded
from genbound.tables.labels import answer_key
from genbound.tables.stream import Table
from genbound.tables.wording import counted, drop_flag, quoted

_SHOWN_EXPERTS = 10


def _as_classes(
    table: LabelledTable, written: Iterable[Coded], exact: bool
) -> tuple[Singles, Labels, list[str]]:
    """The advice and the outcomes as class numbers, and warnings. What names no class is NaN."""
    key_of = partial(answer_key, exact=exact)
    keys, of_row = np.unique(table.label_keys, return_inverse=True)
    numbers = {key: number for number, key in enumerate(dict.fromkeys(map(key_of, keys)))}
    advice, warnings = np.empty(table.features.shape, np.float32), list(table.warnings)
    for (name, cells), column, said in zip(table.features.items(), written, advice.T, strict=True):
        named = np.array([numbers.get(key_of(text), np.nan) for text in column.texts])
        said[:] = named[column.codes]
        if numbers.keys() == {"0", "1"} and _are_chances(cells.to_numpy()):
            labels = np.where(cells >= 0.5, numbers["1"], numbers["0"])
            said[:] = np.where(cells.isna(), np.nan, labels)
            warnings.append(f"column {quoted(name)} holds chances; 0.5 or more is a 1")
        elif unread := int(np.isnan(said).sum()):
            remedy = f"; if it is no forecaster, add {drop_flag(name)}" * (2 * unread > len(said))
            warnings.append(
                f"column {quoted(name)} names no label of the target in "
                f"{counted(unread, 'row')}, counted as wrong{remedy}"
            )
    if np.isnan(advice).mean(axis=0).min() > 0.5:
        raise InputError(
            f"no column forecasts {quoted(table.target)}; each must hold its labels, such as "
            f"{quoted(table.labels[0])}"
        )
    return advice, np.array([numbers[key_of(key)] for key in keys])[of_row], warnings


def _are_chances(cells: Array) -> bool:
    has_fractions = cells.dtype.kind == "f" and ((cells > 0) & (cells < 1)).any()
    return bool(has_fractions and not ((cells < 0) | (cells > 1)).any())


@dataclass(frozen=True)
class ExpertReport:
    learners: list[dict[str, Any]]
    experts: list[dict[str, Any]]
    """Best first, each with its weight in the certified predictor, or else with its last one."""
    certificate: Certificate | None
    refusal: str | None
    """Why there is no certificate."""
    file: str
    rows_read: int

    @classmethod
    def of(
        cls,
        path: Path,
        target: str,
        drop: Sequence[str],
        options: ReadOptions,
        shrink: float,
        plan: Plan,
        seed: int,
    ) -> "ExpertReport":
        skips = skips_markers(plan)
        read = partial(read_labelled, path, target, drop=drop, options=options, skip_markers=skips)
        names = list((table := read()).features.columns)
        check_truth(Counter(table.labels), partial(answer_key, exact=options.exact_labels), plan)
        refuse_copied_files(Table(path, {}, {}, options, [target]), target, may_overlap=False)
        # Read again as text: to a feature, a forecast of "None" or "007" would be a gap or a 7.
        written = read(texts={f"expert {name}": name for name in names}).roles.columns.values()
        advice, outcomes, warnings = _as_classes(table, written, options.exact_labels)
        (rounds, count), rows = advice.shape, (advice, outcomes)
        learners = [
            WeightedMajority(count, shrink),
            RandomizedWeightedMajority(count, shrink, random_state=seed),
            Hedge(count, horizon=rounds, random_state=seed),
            AdaHedge(count, random_state=seed),
        ]
        certificate = refusal = None
        try:  # one learner is named beforehand, so that no choice spends δ
            batch = learners[-1].certify(
                pd.DataFrame(advice, columns=names),
                outcomes,
                delta=plan.delta,
                random_state=seed,
                independent=plan.sampling.basis == "declared",
                beside=table.features.join(table.dropped),
                declare=plan.declared,
            )
            labels = Sample(None, table.label_keys, spellings=table.labels)
            certificate = replace(
                batch.certificate_,
                rows=replace(batch.certificate_.rows, unlabelled=table.unlabelled),
                data=DataRecord(table.digest, path.name),
                constant_guess=constant_guess(labels),
                warnings=tuple(warnings),
            )
        except DependentRows as error:
            refusal = "\n".join([str(error), *(f"warning: {text}" for text in warnings)])
        results = [learner.run(*rows).to_dict() for learner in learners]
        losses = learners[0].expert_losses
        weights = batch.weights if certificate else learners[-1].weights
        experts = [
            {"name": names[i], "mistakes": int(losses[i]), "weight": float(weights[i])}
            for i in np.argsort(losses, kind="stable")
        ]
        return cls(results, experts, certificate, refusal, path.name, table.rows_read)

    def to_dict(self) -> dict[str, Any]:
        return {
            **(self.certificate.to_dict() if self.certificate else {"refusal": self.refusal}),
            "rounds": self.learners[0]["rounds"],
            "best_expert": self.experts[0],
            "learners": self.learners,
            "experts": self.experts,
            "rows_read": self.rows_read,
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
        read = f"{self.rows_read:,} rows read, {self.learners[0]['rounds']:,} used"
        ending = f"No certificate for new rows: {self.refusal}"
        if self.certificate:
            ending = f"For new rows, follow an expert drawn by these weights.\n\n{self.certificate}"
        return (
            f"{self.file}: {read}, {len(self.experts):,} experts\n\n"
            "In the table's order. These bounds hold on any sequence, and a randomized learner's\n"
            "mistakes are averaged over its draws.\n\n"
            f"{columns(learners, '<>>>')}\n\n{columns(experts, '<>>')}\n\n{ending}"
        )
