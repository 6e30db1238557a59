"""ONNX files. An export is a model of its own: it may differ from its source on some rows."""

import json
import re
from collections.abc import Sequence
from functools import cached_property, partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from genbound.adapters.base import Adapter, best_output, network_probabilities
from genbound.adapters.inputs import cell_text, count_rows, map_cells, take_rows
from genbound.adapters.intake import NUMBER, Intake, Values
from genbound.core.arrays import Array, row_chunks
from genbound.core.errors import InputError, require
from genbound.tables import TableEncoder
from genbound.tables.stream import Table

EXPORT_KEY = "genbound"
"""In the metadata of a file that `genbound export` wrote."""
_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_CARRIERS = ("ArrayFeatureExtractor", "Concat", "Flatten", "Gather", "Identity", "Reshape", "Where")
_CATEGORY_FIELDS = ("cats_strings", "keys_strings")
_library = partial(require, purpose="an ONNX model", package="onnx onnxruntime")


class Onnx(Adapter):
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.description = "the ONNX model"
        inputs = self.session.get_inputs()
        about = self.session.get_modelmeta().custom_metadata_map.get(EXPORT_KEY)
        self.is_ours = about is not None
        if len(inputs) > 1 or self.is_ours:
            self.columns, self.n_features = tuple(one.name for one in inputs), len(inputs)
        elif len(shape := inputs[0].shape) == 2 and isinstance(shape[1], int):
            self.n_features = shape[1]
        self.assumptions = ("The export is deployed, and not the model that it was made from.",)
        if self.columns is None:
            self.assumptions += ("The columns are in the order of training.",)
        if about is None:
            graph = _library("onnx").load_model_from_string(content).graph
            self.classes, self.categories = _listed_classes(graph), _encoded_inputs(graph)
        else:
            # It has a rule for a gap and for an unknown category, so neither is in doubt.
            classes, self.categories = json.loads(about)["classes"], {}
            self.classes = None if classes is None else np.array(classes, object)
            self.chunk_rows = 1_024  # each takes thousands of random features
        self.listed_classes = self.classes

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}

    @cached_property
    def session(self) -> Any:
        runtime = _library("onnxruntime")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        # Weights in a second file would escape the hash, so none is to be found.
        with TemporaryDirectory() as empty:
            setting = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(setting, empty)
            return runtime.InferenceSession(self.content, options, ["CPUExecutionProvider"])

    def read(
        self, table: Table, names: Sequence[str], is_vouched: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Our own export gets numbers as its original reads them, and categories as written."""
        if not self.is_ours:
            return super().read(table, names, is_vouched)
        parsed, cells = table.frame(names), {}
        each = zip(names, self.session.get_inputs(), strict=True)
        if texts := [name for name, one in each if "string" in one.type]:
            held = table.written(texts).held
            cells = {name: map_cells(held[name], cell_text, "").to_numpy() for name in texts}
        if numbers := [name for name in names if name not in cells]:
            encoder = TableEncoder.fit(pd.DataFrame(0.0, [0], numbers))
            matrix = encoder.transform(encoder.readable(parsed, stops=not is_vouched))
            cells |= dict(zip(numbers, matrix.T, strict=True))
        return pd.DataFrame(cells)[list(names)], parsed

    def _predict(self, X: Any) -> Any:
        return best_output(self.outputs(X)[0])

    def _scores(self, X: Any) -> Any:
        first, *others = self.outputs(X)
        if first.dtype.kind != "f":
            return others[0] if others else first
        return network_probabilities(first)

    def own_cover(self, X: Any) -> Array | None:
        # By position, since an output that is named like a column gets another name.
        wanted = [1, 2] if self.classes is None else [2]
        if not (self.is_ours and len(self.session.get_outputs()) == 3):
            return None

        def cover(rows: Any) -> Array:
            outputs = self.outputs(rows)
            return np.column_stack([outputs[at] for at in wanted])

        parts = row_chunks(count_rows(X), self.chunk_rows)
        return np.vstack([self.run(cover, take_rows(X, part)) for part in parts])

    def outputs(self, X: Any) -> list[Array]:
        fixed = next(iter(self.session.get_inputs()[0].shape), None)
        n_rows = count_rows(X)
        if not isinstance(fixed, int) or fixed == n_rows:
            return self._batch(X)
        if fixed != 1:
            raise InputError(
                f"the ONNX model takes exactly {fixed} rows at a time; "
                "export it with a dynamic first axis"
            )
        rows = [self._batch(take_rows(X, slice(row, row + 1))) for row in range(n_rows)]
        return [np.concatenate(output) for output in zip(*rows, strict=True)]

    def _batch(self, X: Any) -> list[Array]:
        inputs = self.session.get_inputs()
        parts = [X] if len(inputs) == 1 else [column for _, column in pd.DataFrame(X).items()]
        feed = {one.name: _tensor(part, one) for one, part in zip(inputs, parts, strict=True)}
        labels = [] if self.listed_classes is None else self.listed_classes.tolist()
        return [
            # A ZipMap gives each row's scores as a dict.
            np.array([[row[label] for label in labels] for row in output])
            if isinstance(output, list)
            else output
            for output in self.session.run(None, feed)
        ]

    def intakes(self, width: int, values: Values) -> list[Intake]:
        each = [
            Intake("text", self.categories.get(one.name, ())) if "string" in one.type else NUMBER
            for one in self.session.get_inputs()
        ]
        return each if len(each) == width else each[:1] * width

    def _respell(self, name: str) -> str:
        return re.sub(r"[^\w+]|^(?=[0-9])", "_", name)


def _listed_classes(graph: Any) -> Array | None:
    """The classes of the node that names the answer. The runtime does not tell them."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in reversed(graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                names = np.array([name.decode() for name in attribute.strings], object)
                return names if len(names) else np.array(attribute.ints)
        if node.op_type == "ArrayFeatureExtractor" and node.input[0] in tensors:
            names = _library("onnx").numpy_helper.to_array(tensors[node.input[0]])
            if names.dtype.kind != "f" and any(n.op_type == "ArgMax" for n in graph.node):
                return names.ravel()
    return None


def _encoded_inputs(graph: Any) -> dict[str, tuple[Any, ...]]:
    """For each input, the categories of the encoders that it reaches unchanged."""
    sources = {one.name: {one.name} for one in graph.input}
    known: dict[str, tuple[Any, ...]] = {}
    for node in graph.node:
        names = {name for value in node.input for name in sources.get(value, ())}
        fields = {attribute.name: attribute for attribute in node.attribute}
        # An imputer of text is a table from its gap to its filler.
        if node.op_type in _CARRIERS or "values_strings" in fields:
            sources |= dict.fromkeys(node.output, names)
        for field in (fields[name] for name in _CATEGORY_FIELDS if name in fields):
            listed = [text.decode() for text in field.strings]
            known |= {name: (*known.get(name, ()), *listed) for name in names}
    return known


def _tensor(values: Any, declared: Any) -> Array:
    kind = declared.type.removeprefix("tensor(").removesuffix(")")
    if kind == "string":
        values = pd.DataFrame(values).apply(map_cells, args=(cell_text, ""))
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if "int" in kind and array.dtype.kind == "f" and (array != np.round(array)).any():
        raise InputError(
            f"the ONNX input {declared.name!r} takes whole numbers, and some rows have a gap or "
            "a fraction; fill them as in training"
        )
    array = array.astype(_DTYPES.get(kind, kind))
    if array.ndim == len(declared.shape):
        return array
    row_shape = [size if isinstance(size, int) else -1 for size in declared.shape[1:]]
    return array.reshape(len(array), *row_shape)
