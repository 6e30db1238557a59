"""The cost of each confusion, from a table on disk or from Python."""

from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.errors import InputError
from genbound.core.frames import as_pandas
from genbound.evaluate.answers import as_array
from genbound.measures.measure import Costs
from genbound.tables import ReadOptions
from genbound.tables.batch import TRUTH
from genbound.tables.names import fold
from genbound.tables.stream import Table

_CORNER = "truth"


def read_costs(path: Path, options: ReadOptions) -> Costs:
    """A table with the true classes in the column `truth`, and a column for each prediction."""
    options = ReadOptions(encoding=options.encoding, decimal=options.decimal)
    try:
        names = Table(path, {TRUTH: _CORNER}, {}, options).header
        said = {f"={name}": name for name in names if fold(name) != _CORNER}
        table = Table(path, {TRUTH: _CORNER}, said, options).whole().columns
    except InputError as error:
        raise InputError(f"in the costs: {error}") from None
    truths = table[TRUTH].strings().tolist()
    if len(set(truths)) < len(truths):
        raise InputError("in the costs, a true class has two rows; keep one")
    cells = {(t, said[role]): table[role][row] for row, t in enumerate(truths) for role in said}
    return _checked({pair: cost for pair, cost in cells.items() if not np.isnan(cost)})


def given_costs(costs: Any, y: Any, classes: Sequence[Any] | None) -> Costs:
    if isinstance(costs, str | Path):
        return read_costs(Path(costs), ReadOptions())
    return _checked(_by_pair(costs, y, classes))


def _by_pair(costs: Any, y: Any, classes: Sequence[Any] | None) -> dict[tuple[Any, Any], Any]:
    """A matrix has a row for each true class and a column for each predicted one."""
    if isinstance(frame := as_pandas(costs), pd.DataFrame):
        if _CORNER in frame and _CORNER not in frame.index:
            costs = frame.set_index(_CORNER).to_dict("index")
        elif frame is costs:
            costs = frame.to_dict("index")
    if isinstance(costs, Mapping):
        if all(isinstance(row, Mapping) for row in costs.values()):
            return {(t, p): cost for t, row in costs.items() for p, cost in row.items()}
        if all(isinstance(pair, tuple) and len(pair) == 2 for pair in costs):
            return dict(costs)
        raise InputError("give costs as {truth: {prediction: cost}}, or as a matrix")
    names = np.unique(as_array(y)).tolist() if classes is None else list(classes)
    heads, texts = list(frame) if frame is not costs else [], list(map(str, names))
    if heads != texts and set(heads) == set(texts):
        raise InputError(f"the rows of costs have no names; give them in a column {_CORNER!r}")
    matrix = np.asarray(frame, object)
    if matrix.shape != (len(names), len(names)):
        raise InputError(
            f"costs has shape {matrix.shape} and there are {len(names)} classes; "
            "name its rows with classes=, or give a data frame"
        )
    return {(names[t], names[p]): cost for (t, p), cost in np.ndenumerate(matrix)}


def _checked(costs: dict[tuple[Any, Any], Any]) -> Costs:
    nested: Costs = {}
    for (truth, prediction), cost in costs.items():
        if not isinstance(cost, Real) or not abs(float(cost)) < 1e150:
            raise InputError(
                f"the cost of saying {str(prediction)!r} for {str(truth)!r} is {cost}; "
                "give a finite number"
            )
        nested.setdefault(str(truth), {})[str(prediction)] = float(cost)
    if not any(costs.values()):
        raise InputError("every cost is 0; give the cost of each confusion")
    return nested
