"""The models that genbound trained, as adapters. Each one's certificate names its rows by hash."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genbound.adapters import Adapter
from genbound.adapters.inputs import model_columns
from genbound.certificate.certificate import Certificate
from genbound.checks.sketch import Sketch
from genbound.core.arrays import Array
from genbound.learners.table_model import TableModel, TableRegressor
from genbound.measures.coverage import interval_ends, set_members
from genbound.procedures.in_memory import as_frame
from genbound.procedures.scoring import hashes_for
from genbound.tables.batch import Coded, missing
from genbound.tables.cells import standard_cell
from genbound.tables.digest import split_seed, table_digest
from genbound.tables.labels import label_key
from genbound.tables.options import Version1Options
from genbound.tables.stream import Table


class OwnAdapter(Adapter):
    certificate: Certificate
    counts_as_version_1 = False
    """As in `Plan`."""
    seen: Sketch | None = None

    def conformed(self, X: Any, is_vouched: bool = False) -> Any:
        return X

    def hashes(self, X: Any) -> Array:
        """Of these rows, as `seen` takes them."""
        raise NotImplementedError

    def was_fitted_on(self, X: Any, truth: Coded) -> bool:
        """Whether these rows, in this order, have the hash that the certificate names."""
        raise NotImplementedError


class OwnModel(OwnAdapter):
    # One task, so that a randomized model's one seed gives every row a draw of its own.
    chunk_rows = 2**62

    def __init__(
        self, model: TableModel | TableRegressor, certificate: Certificate, seen: Sketch | None
    ) -> None:
        self.model: Any = model
        self.certificate, self.seen = certificate, seen
        self.description, self.columns = model.describe(), tuple(model.encoder.columns)
        if isinstance(model, TableModel):
            self.randomized, self.classes = model.randomized, model.written_classes
        if certificate.model.hashed == "model file":
            self.sha256 = certificate.model.sha256

    def read(
        self, table: Table, names: Sequence[str], is_vouched: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        if self.certificate.plan.counts_as_version_1 and not table.options.is_version_1:
            table = Table(table.path, {}, {}, Version1Options(**vars(table.options)), table.wanted)
        frame = table.frame(names)
        if table.options.is_version_1 and is_vouched:  # a replay
            return frame, frame
        return self.model.encoder.readable(frame, stops=not is_vouched), frame

    def hashes(self, X: Any) -> Array:
        return hashes_for(self.model, as_frame(X, self.columns))

    def was_fitted_on(self, X: Any, truth: Any) -> bool:
        features = model_columns(as_frame(X, self.columns), self.columns, None)
        if (gaps := missing(truth)) is not None:
            features, truth = features[~gaps], truth[~gaps]
        if len(truth) != self.certificate.rows.in_table:
            return False
        if not isinstance(truth, Coded):
            return table_digest(features, truth) == self.certificate.data.sha256
        # A file's labels were hashed by key or as written, and numbers from Python in their order.
        return any(
            table_digest(
                features, Coded(truth.codes, list(map(spell, truth.texts))).strings(), order
            )
            == self.certificate.data.sha256
            for spell, order in ((label_key, str), (str.strip, str), (str, _by_value))
        )

    def _predict(self, X: Any) -> Any:
        if self.classes is None:
            return self.model.predict(as_frame(X, self.columns))
        rows = model_columns(as_frame(X, self.columns), self.columns, None)
        seed = split_seed(0, rows, ()) if self.randomized and not self.counts_as_version_1 else 0
        labels = self.model.predict(rows, random_state=seed)
        return self.model.written_classes[pd.Index(self.model.classes_).get_indexer(labels)]

    def own_cover(self, X: Any) -> Array | None:
        if (covering := self.certificate.covering) is None:
            return None
        if self.classes is not None:
            return set_members(self._scores(X), covering.reach)
        numbers, spreads = self.model.with_spreads(as_frame(X, self.columns))
        return np.column_stack(interval_ends(numbers, spreads, covering.reach))

    def _scores(self, X: Any) -> Any:
        if not hasattr(self.model.learner, "predict_proba"):
            raise self._no_scores()
        return self.model.predict_proba(as_frame(X, self.columns))


def _by_value(text: str) -> Any:
    return (cell, text) if isinstance(cell := standard_cell(text), float) else (0.0, text)
