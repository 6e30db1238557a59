"""A labelled table on disk as a sample, with the record that lets `verify` read it again."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from genbound.certificate.certificate import Certificate
from genbound.certificate.records import DataRecord
from genbound.core.sample import Sample
from genbound.procedures.result import Result
from genbound.procedures.training import Training
from genbound.tables import ReadOptions, read_labelled


@dataclass(frozen=True)
class TableFile:
    sample: Sample
    record: DataRecord
    rows_read: int
    warnings: tuple[str, ...]

    @classmethod
    def read(
        cls, path: Path, target: str, drop: Sequence[str], options: ReadOptions
    ) -> "TableFile":
        table = read_labelled(path, target, drop=drop, options=options)
        reading = {"target": table.target, "drop": list(drop), **asdict(options)}
        return cls(
            Sample(table.features, table.label_keys, spellings=table.labels),
            DataRecord(table.digest, path.name, reading),
            table.rows_read,
            table.warnings,
        )

    def fit(self, training: Training) -> Result:
        result = training.run(self.sample, self.record)
        return replace(result, certificate=self.with_warnings(result.certificate))

    def with_warnings(self, certificate: Certificate) -> Certificate:
        return replace(certificate, warnings=(*self.warnings, *certificate.warnings))

    def summary(self) -> str:
        return (
            f"{self.record.file}: {self.rows_read:,} rows read, {len(self.sample):,} used, "
            f"{self.sample.features.shape[1]:,} feature columns"
        )
