"""Writing an ONNX graph, one operator at a time."""

import json
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from genbound import __version__
from genbound.adapters.onnx import EXPORT_KEY
from genbound.core.errors import require

library = partial(require, purpose="an export to ONNX", package="onnx onnxruntime")
_ML = "ai.onnx.ml"
_OPSETS, _IR_VERSION = {"": 17, _ML: 3}, 8  # the oldest runtime that we allow has these


class Graph:
    """A value is its name. Any other argument becomes a constant of its NumPy type."""

    def __init__(self, taken: list[str]) -> None:
        """`taken` has the names of the inputs."""
        self._onnx, self._taken = library("onnx"), set(taken)
        self._names = (name for n in count() if (name := f"_{n}") not in self._taken)
        opsets = [self._onnx.helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        self._model = self._onnx.ModelProto(ir_version=_IR_VERSION, opset_import=opsets)
        self._model.producer_name, self._model.producer_version = "genbound", __version__
        self._graph = self._model.graph
        self._graph.name = "genbound"

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        inputs = [one if isinstance(one, str) else self._constant(one) for one in arguments]
        domain = _ML if operator in ("LabelEncoder", "TreeEnsembleRegressor") else ""
        node = self._graph.node.add(op_type=operator, domain=domain, input=inputs)
        node.output.append(next(self._names))
        for name, value in attributes.items():
            if name.endswith("_as_tensor"):
                value = self._onnx.numpy_helper.from_array(value)
            elif isinstance(value, np.ndarray):  # the helper would test each element's type
                whole = value.astype(np.int64).tolist()
                node.attribute.add(name=name, type=self._onnx.AttributeProto.INTS, ints=whole)
                continue
            node.attribute.append(self._onnx.helper.make_attribute(name, value))
        return node.output[0]

    def cast(self, value: Any, dtype: type) -> str:
        return self("Cast", value, to=self._type(dtype))

    def columns(self, matrix: str, positions: Any) -> str:
        return self("Gather", matrix, np.asarray(positions, np.int64), axis=1)

    def input(self, name: str, dtype: type) -> str:
        self._graph.input.append(self._declared(name, dtype, 1))
        return name

    def output(self, name: str, value: str, dtype: type, *row_shape: int) -> None:
        while name in self._taken:
            name += "_"
        self._graph.node.add(op_type="Identity", input=[value], output=[name])
        self._graph.output.append(self._declared(name, dtype, *row_shape))

    def content(self, about: dict[str, Any]) -> bytes:
        self._model.metadata_props.add(key=EXPORT_KEY, value=json.dumps(about))
        return self._model.SerializeToString()

    def _constant(self, value: Any) -> str:
        name = next(self._names)
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _declared(self, name: str, dtype: type, *row_shape: int) -> Any:
        shape = ["rows", *row_shape]
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), shape)

    def _type(self, dtype: type) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
