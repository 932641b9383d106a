"""Building and running small ONNX graphs. ONNX Runtime's int8 products are several times faster than NumPy's floats.

The ONNX libraries are imported where they are used: every command lists the methods, and most never run this one.
"""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it once, on import.

Array = NDArray[Any]
FloatArray = NDArray[np.float32]

# Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights overflow (ONNX Runtime's `reduce_range`).
# Using 7 bits everywhere gives every processor the same model.
MAX_WEIGHT_LEVEL = 63
MICROSOFT_OPERATORS = {"DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention"}


class QuantizedLinear(NamedTuple):
    """The affine map `x @ weights * scale + bias`, with one scale for each output."""

    weights: NDArray[np.int8]
    scale: FloatArray
    bias: FloatArray

    @classmethod
    def quantize_weights(cls, weights: Array, bias: Array) -> Self:
        """Round `weights`, of shape (input_length, output_length), to 7 bits."""
        scale = np.maximum(np.abs(weights).max(axis=0), 1e-12) / MAX_WEIGHT_LEVEL
        levels = np.ascontiguousarray(np.rint(weights / scale).astype(np.int8))
        return cls(levels, scale.astype(np.float32), bias.astype(np.float32))

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], name: str) -> Self:
        return cls(tensors[f"{name}.weights"], tensors[f"{name}.scale"], tensors[f"{name}.bias"])

    def to_tensors(self, name: str) -> dict[str, Array]:
        return {f"{name}.weights": self.weights, f"{name}.scale": self.scale, f"{name}.bias": self.bias}

    def subtract_mean(self, mean: Array) -> Self:
        """Return the map with the bias that takes the input `mean` to zero."""
        return self._replace(bias=(-(mean @ self.weights) * self.scale).astype(np.float32))


class GraphBuilder:
    """An ONNX graph under construction. Keyword arguments name its inputs and their types."""

    def __init__(self, **input_types: type[np.generic]) -> None:
        self._input_types = input_types
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add_node(self, operator: str, *operands: str | Array, **attributes: Any) -> str:
        """Append `operator` and return the name of its output. Array operands become constants."""
        import onnx

        input_names = [operand if isinstance(operand, str) else self._add_constant(operand) for operand in operands]
        output_name = f"{operator}{len(self._nodes)}"
        domain = "com.microsoft" if operator in MICROSOFT_OPERATORS else ""
        self._nodes.append(onnx.helper.make_node(operator, input_names, [output_name], domain=domain, **attributes))
        return output_name

    def add_linear(self, operand: str, linear: QuantizedLinear) -> str:
        return self.add_node("DynamicQuantizeMatMul", operand, linear.weights, linear.scale, "", linear.bias)

    def create_session(self, *output_names: str) -> Session:
        import onnx

        inputs = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)
            for name, dtype in self._input_types.items()
        ]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in output_names]
        graph = onnx.helper.make_graph(self._nodes, "roomtrace", inputs, outputs, self._constants)
        opsets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid("com.microsoft", 1)]
        return Session(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())

    def _add_constant(self, array: Array) -> str:
        import onnx

        name = f"constant{len(self._constants)}"
        self._constants.append(onnx.numpy_helper.from_array(array, name))
        return name


class Session:
    """A single-threaded inference session. Calling it with named inputs returns the graph's outputs."""

    def __init__(self, serialized_model: bytes) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # It caches an allocation plan for every input shape.
        self._session = onnxruntime.InferenceSession(serialized_model, options, providers=["CPUExecutionProvider"])

    def __call__(self, **inputs: Array) -> list[Array]:
        outputs: list[Array] = self._session.run(None, inputs)
        return outputs


class LinearLayer:
    """A `QuantizedLinear` applied along the last axis of an array."""

    def __init__(self, linear: QuantizedLinear) -> None:
        graph = GraphBuilder(rows=np.float32)
        self._session = graph.create_session(graph.add_linear("rows", linear))

    def __call__(self, rows: Array) -> FloatArray:
        (output,) = self._session(rows=rows.reshape(-1, rows.shape[-1]).astype(np.float32, copy=False))
        return output.reshape(*rows.shape[:-1], output.shape[-1])
