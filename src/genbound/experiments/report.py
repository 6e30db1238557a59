"""An experiment's outcome as text, as JSON and as a folder."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from genbound.core.layout import columns, headed
from genbound.experiments.data import Table, within_limits
from genbound.experiments.experiment import ERRORS, Experiment, Outcome, as_png
from genbound.experiments.networks.data import ImageSet
from genbound.store import atomic
from genbound.tables.writing import as_csv

FIGURE_FILE, NUMBERS_FILE, RESULT_FILE = FILES = ("figure.png", "numbers.csv", "result.json")
_MARKS = {True: "Met", False: "NOT MET", None: "Not tested"}


@dataclass(frozen=True)
class Report:
    experiment: Experiment
    data: Sequence[Table | ImageSet]
    notes: Sequence[str]
    outcome: Outcome

    @classmethod
    def run(cls, experiment: Experiment, tables: list[Table], notes: Sequence[str] = ()) -> Self:
        tables = [within_limits(table, experiment.most_rows) for table in tables]
        return cls(experiment, tables, notes, experiment.run(tables))

    @property
    def criteria(self) -> list[dict[str, Any]]:
        judged = zip(self.experiment.criteria, self.outcome.verdicts, strict=True)
        return [
            {"criterion": criterion, "met": None if met is None else bool(met), "measured": found}
            for criterion, (met, found) in judged
        ]

    @property
    def appeared(self) -> bool:
        return all(entry["met"] is not False for entry in self.criteria)

    def to_dict(self) -> dict[str, Any]:
        return {
            "experiment": self.experiment.name,
            "finding": self.experiment.finding,
            "appeared": self.appeared,
            "criteria": self.criteria,
            "method": self.outcome.method,
            "data": [one.to_dict() for one in self.data],
            "notes": list(self.notes),
            "summary": _records(self.outcome.summary),
            "numbers": _records(self.outcome.numbers),
        }

    def __str__(self) -> str:
        about = [("Data", str(one)) for one in self.data]
        about += [("Note", note) for note in self.notes]
        about += [("Note", f"{one.name}: {note}") for one in self.data for note in one.notes]
        about += [("Method", self.outcome.method)]
        summary = self.outcome.summary
        cells = [[name.replace("_", " ") for name in summary]]
        cells += [[_shown(*cell) for cell in row.items()] for row in _records(summary)]
        sides = "".join(">" if kind.kind in "fi" else "<" for kind in summary.dtypes)
        verdict = "The finding appeared." if self.appeared else "The finding did not appear."
        judged = [(_MARKS[c["met"]], f"{c['criterion']}: {c['measured']}.") for c in self.criteria]
        title = f"{self.experiment.name}: {self.experiment.finding}"
        return "\n\n".join([headed(title, about), columns(cells, sides), headed(verdict, judged)])

    def save(self, folder: Path | None, *, overwrite: bool = False) -> Path:
        """Write the folder and return it. `None` asks for a new one in the working folder."""
        files = {
            FIGURE_FILE: as_png(self.outcome.panels),
            NUMBERS_FILE: as_csv(self.outcome.numbers.map(_to_six_digits)),
            RESULT_FILE: f"{json.dumps(self.to_dict(), indent=2, allow_nan=False)}\n".encode(),
        }
        if folder is None:
            return atomic.write_new_folder(Path(f"genbound-{self.experiment.name}"), files)
        atomic.write_folder(folder, files, overwrite=overwrite, ours=FILES)
        return folder


def _to_six_digits(cell: Any) -> Any:
    return f"{cell:.6g}" if isinstance(cell, float) and not math.isnan(cell) else cell


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(frame.to_json(orient="records"))


def _shown(name: str, value: Any) -> str:
    if isinstance(value, float):
        value = math.ceil(1000 * value) / 1000 if name.endswith("bound") else value
        return f"{value:.2%}" if name.endswith(ERRORS) else f"{value:.3f}"
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else value
