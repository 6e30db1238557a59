"""What genbound asks of a trained model."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genbound.adapters import inputs
from genbound.adapters.batches import Arguments, LoaderRows
from genbound.adapters.intake import OPAQUE, Intake, Values, from_file, from_frame
from genbound.adapters.opaque import readings, settled, typed_readings
from genbound.core.arrays import Array, Floats, Labels, row_chunks
from genbound.core.errors import InputError, refusing
from genbound.core.frames import as_pandas, column_names, for_estimator
from genbound.core.parallel import run_tasks
from genbound.core.special import softmax
from genbound.tables.stream import Table
from genbound.tables.wording import quoted

_ROWS_TRIED = 20
_READ_FOR = "read for"
_PROBABILITY_SLACK = 1e-2  # half precision is that coarse


class Adapter:
    """A trained model. Subclasses supply `_predict` and, if the model has them, `_scores`."""

    description: str
    sha256: str | None = None
    """The hash of the model's file or weights. `None` if only its predictions can be hashed."""
    columns: tuple[str, ...] | None = None
    classes: Array | None = None
    """The labels in the order of the columns of `scores`."""
    n_features: int | None = None
    assumptions: tuple[str, ...] = ()
    randomized: bool = False
    """Whether the model is known to draw at random, which its answers may not show."""
    from_file: bool = False
    takes: Intake = OPAQUE
    """In every column, unless `intakes` tells them apart."""
    chunk_rows: int = 16_384
    """The rows in one task. It never depends on the workers, so neither does a last digit."""
    own_classes: Array | None = None
    """What the model calls its classes, once `name_classes` has given them other names."""

    def predict(self, X: Any) -> Array:
        """One label, or one number from a regressor, for each row."""
        n_rows = inputs.count_rows(X)
        predictions = self.run(self._predict, X)
        if predictions.shape not in ((n_rows,), (n_rows, 1)):
            raise InputError(
                f"the model gave predictions of shape {predictions.shape} for {n_rows:,} rows; "
                "wrap it in a function that returns one label for each row"
            )
        predictions = predictions.ravel()
        return predictions if self.own_classes is None else self._names_of(predictions)

    def scores(self, X: Any) -> Floats:
        """Rows by classes of probabilities. Their largest need not be what `predict` says."""
        scores = self.run(self._scores, X)
        if not are_probabilities(scores) or len(scores) != inputs.count_rows(X):
            raise self._no_scores()
        if self.classes is not None and scores.shape[1] != len(self.classes):
            raise _wrong_class_count(scores.shape[1], self.classes)
        return scores.astype(np.float64)

    def own_cover(self, X: Any) -> Array | None:
        """If it gives intervals or sets: each row's two ends, or whether it has each class."""
        return None

    def margins(self, X: Any) -> Floats | None:
        """For a model without probabilities: a score for each row, or for each row and class."""
        return None

    def columns_among(self, names: Sequence[str]) -> tuple[str, ...]:
        """`columns` as a table with these names spells them, where the library respelled them."""
        spelled = {self._respell(name): name for name in names}
        spelled |= {name: name for name in names}
        return tuple(spelled.get(name, name) for name in self.columns or ())

    def name_classes(self, names: Sequence[Any]) -> None:
        """Name the classes of a model that knows them as 0, 1, 2 and so on."""
        named = np.array(list(names), object if any(isinstance(n, str) for n in names) else None)
        if len(set(names)) < max(len(named), 2):
            raise InputError("--classes needs two or more different names, in the model's order")
        numbers = list(range(len(named) if self.classes is None else len(self.classes)))
        own = numbers if self.classes is None else self.classes.tolist()
        if own != numbers and own != [f"LABEL_{number}" for number in numbers]:
            if list(map(inputs.cell_text, own)) == list(map(inputs.cell_text, names)):
                return
            raise InputError("the model has names for its classes; leave out --classes")
        if len(own) != len(named):
            raise _wrong_class_count(len(own), named)
        self.classes, self.own_classes = named, np.array(own, object)
        listed = ", ".join(map(str, names))
        self.assumptions += (f"The model's classes 0 to {len(named) - 1} are {listed}.",)

    def intakes(self, width: int, values: Values) -> list[Intake]:
        """What the model takes in each of its columns."""
        return [self.takes] * width

    def conformed(self, X: Any, is_vouched: bool = False) -> Any:
        """All the rows to be scored, checked against the model's categories and typed for it."""
        is_matrix = isinstance(X, np.ndarray) and X.ndim == 2
        is_done = isinstance(X, pd.DataFrame) and X.attrs.get(_READ_FOR) == id(self)
        if is_done or (column_names(X) is None and not is_matrix):
            return for_estimator(X)
        own = self._own_columns(X)
        frame = pd.DataFrame(own, copy=False) if is_matrix else as_pandas(own).copy(deep=False)
        intakes = self._intakes(frame.shape[1], lambda at: frame.iloc[:, at], is_vouched)
        for at, intake in enumerate(intakes):
            # A booster takes a matrix for the codes of its categories.
            if intake.known and not (is_matrix and intake.kind == "category"):
                is_pandas = is_matrix or isinstance(X, pd.DataFrame)
                frame.isetitem(at, from_frame(frame.iloc[:, at], intake, is_pandas=is_pandas))
        if is_matrix:
            return own
        if not isinstance(X, pd.DataFrame) and any(one.kind == "opaque" for one in intakes):
            try:  # the user's code may be written for either kind of frame
                self.predict(own[:_ROWS_TRIED])
            except InputError:
                return frame
            return own
        return frame

    def read(
        self, table: Table, names: Sequence[str], is_vouched: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """These columns of a file in the types of training, and as genbound parses them."""
        written = table.written(names)
        frame, choices = written.parsed.copy(deep=False), {}
        intakes = self._intakes(len(names), lambda at: written.held.iloc[:, at], is_vouched)
        for at, (name, intake) in enumerate(zip(names, intakes, strict=True)):
            parsed = written.parsed[name] if name in written.untyped else None
            if intake.kind == "number" and name in written.doubts:
                raise InputError(written.doubts[name])
            if intake.kind == "opaque" and parsed is not None:
                sure = None if name in written.doubts else parsed
                choices[at] = readings(written.held[name], sure, is_spaced=written.is_spaced)
            elif intake.kind == "opaque":
                choices[at] = typed_readings(written.held[name], written.parsed[name])
            elif intake.kind not in ("number", "unread"):
                frame.isetitem(at, from_file(written.held[name], parsed, intake))
            elif intake.kind == "number" and frame[name].dtype == object:
                word = next(cell for cell in frame[name] if not isinstance(cell, float | None))
                raise InputError(
                    f"column {quoted(name)} has {quoted(str(word))} where {self.description} takes "
                    "a number; correct it, or encode the column as in training"
                )
            elif parsed is None and written.held[name].dtype == np.float32:
                frame.isetitem(at, written.held[name])
        frame = settled(frame, choices, self._finest) if choices else frame
        frame.attrs[_READ_FOR] = id(self)
        return frame, written.parsed

    def select(self, X: Any) -> Any:
        """Some `conformed` rows in the form that the model takes."""
        X = self._own_columns(X)
        return self._typed(X) if isinstance(X, pd.DataFrame) else X

    def run(self, method: Callable[[Any], Any], X: Any) -> Array:
        """Call `method` on the rows as the model takes them."""
        with self._failing():
            if isinstance(X, LoaderRows):
                return X.apply(method)
            return np.asarray(method(self.select(X)))

    def _failing(self) -> AbstractContextManager[None]:
        """The model's failure is bad input. Each library has its own types of error."""
        remedy = "give it features of the kind that it was trained on"
        return refusing(f"{self.description} failed on these rows", remedy, Exception)

    def _intakes(self, width: int, values: Values, is_vouched: bool) -> list[Intake]:
        with self._failing():
            return [replace(one, is_vouched=is_vouched) for one in self.intakes(width, values)]

    def _own_columns(self, X: Any) -> Any:
        names = column_names(X)
        is_named = names is not None and self.columns is not None
        wanted = self.columns_among(list(map(str, names or ()))) if is_named else None
        return inputs.model_columns(X, wanted, self.n_features)

    def _finest(self, X: Any) -> Array:
        """Scores show a change that labels may not."""
        try:
            return self.run(self._scores, X)
        except InputError:
            return self.predict(X)

    def _predict(self, X: Any) -> Any:
        raise NotImplementedError

    def _scores(self, X: Any) -> Any:
        raise self._no_scores()

    def _typed(self, X: pd.DataFrame) -> Any:
        """The model's columns in the container that it takes."""
        return X

    def _respell(self, name: str) -> str:
        """What the library makes of a column's name."""
        return name

    def _names_of(self, predictions: Array) -> Array:
        assert self.classes is not None
        positions = pd.Index(self.own_classes).get_indexer(predictions.astype(object))
        if (positions < 0).any():
            raise InputError(
                f"the model predicted {predictions[positions.argmin()]}, and --classes names only "
                f"0 to {len(self.classes) - 1}; name every class, or leave it out for a regressor"
            )
        return self.classes[positions]

    def _no_scores(self) -> InputError:
        return InputError(
            f"{self.description} gives no probabilities of classes; "
            "certify a column of its scores, or choose a metric that needs only its predictions"
        )


def _wrong_class_count(count: int, names: Array) -> InputError:
    return InputError(
        f"the model has {count} classes and --classes names {len(names)}; name each one once"
    )


class Function(Adapter):
    """Any callable from rows to labels, or to a score for each class."""

    assumptions = ("The function labels each row without regard to the other rows.",)

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.description = f"the function {getattr(function, '__name__', type(function).__name__)}"

    def margins(self, X: Any) -> Floats | None:
        found = self.run(self._output, X)
        is_single = found.shape[1:] in ((), (1,)) and found.dtype.kind == "f"
        # Whole numbers are more likely labels.
        return found.ravel().astype(float) if is_single and (found % 1).any() else None

    def _predict(self, X: Any) -> Any:
        return best_output(self._output(X))

    def _scores(self, X: Any) -> Any:
        return self._output(X)

    def _output(self, X: Any) -> Array:
        is_batch = isinstance(X, Arguments)
        output = self.function(*X.positional, **X.named) if is_batch else self.function(X)
        return np.asarray(output.detach().cpu() if hasattr(output, "detach") else output)


def score_rows(
    adapter: Adapter, X: Any, *, scores: bool = False, n_jobs: int | None = None
) -> Array:
    """`adapter.predict(X)` or `adapter.scores(X)`, in chunks that joblib can spread out."""
    if not (n_rows := inputs.count_rows(X)):
        raise InputError("X has no rows; supply some that the model has not seen")
    method = adapter.scores if scores else adapter.predict
    chunks = list(row_chunks(n_rows, adapter.chunk_rows))
    tasks = (partial(method, inputs.take_rows(X, rows)) for rows in chunks)
    return np.concatenate(run_tasks("Scoring", tasks, len(chunks), n_jobs))


def are_probabilities(scores: Array) -> bool:
    if scores.ndim != 2 or scores.shape[1] < 2 or scores.dtype.kind not in "fiub":
        return False
    do_sum = (np.abs(scores.sum(axis=1) - 1) <= _PROBABILITY_SLACK).all()
    return bool(do_sum and (scores >= -_PROBABILITY_SLACK).all())


def best_class(scores: Array) -> Labels:
    """The first class with the largest score."""
    if np.isnan(scores).any():
        raise InputError(
            "the model's scores are NaN for some rows; fill missing features as in training"
        )
    return scores.argmax(axis=1)


def best_output(output: Array) -> Array:
    """The best class where a row has several real outputs; any other output as it is."""
    has_scores = output.ndim == 2 and output.shape[1] > 1 and output.dtype.kind == "f"
    return best_class(output) if has_scores else output


def network_probabilities(output: Array) -> Array:
    """The softmax of a network's outputs, unless it ends in one.

    That is judged row by row, so that no row's scores depend on its neighbours.
    """
    if output.ndim != 2:
        return output
    output = output.astype(np.float64)
    is_normalised = (output >= 0).all(axis=1) & (np.abs(output.sum(axis=1) - 1) < 1e-5)
    return np.where(is_normalised[:, None], output, softmax(output, axis=1))


def not_fitted(model: Any) -> InputError:
    return InputError(
        f"the {type(model).__name__} is not fitted; fit it on other rows than those that certify it"
    )
