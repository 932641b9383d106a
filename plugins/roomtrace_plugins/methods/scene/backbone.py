"""DINOv2-small in int8: from pixels to a token for each patch.

Pictures are run one at a time, because dynamic quantization takes its scales from the whole input.
"""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import load_file

from roomtrace import RoomtraceError
from roomtrace_plugins.methods.scene.onnx_graph import Array, FloatArray, GraphBuilder, QuantizedLinear, Session

PatchMask = NDArray[np.bool_]
Tokens = NDArray[np.int8]

PATCH_SIDE = 14
TOKEN_WIDTH = 384  # Of DINOv2-small. The graphs take their width from the checkpoint.
HEAD_WIDTH = 64
PIXEL_MEAN, PIXEL_DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255
TOKEN_SCALE = 24  # Normalized tokens are stored as integers, with this many levels to a standard deviation.
MIN_SELF_TEST_CORRELATION = 0.95


class EarlyActivations(NamedTuple):
    """A picture after the blocks before the early exit."""

    state: FloatArray
    visible: PatchMask  # The patches that were run.
    summary: FloatArray  # The mean and the standard deviation of their normalized tokens, (2 * TOKEN_WIDTH,).


class Backbone:
    def __init__(self, checkpoint_path: Path, taps: Sequence[int], early_exit_block: int) -> None:
        """`taps` are the numbers, from 1, of the blocks whose tokens are returned. Later blocks are never built."""
        tensors = load_file(checkpoint_path)
        self._early_session = _build_early_session(tensors, early_exit_block)
        self._late_session = _build_late_session(tensors, taps, early_exit_block)
        self._get_positions = cache(partial(_resize_positions, tensors["embeddings.position_embeddings"][0, 1:]))

    def run_early_blocks(self, image: Image.Image, visible: PatchMask) -> EarlyActivations:
        """Stretch the RGB `image` to the grid of `visible`, and run only the patches that are true in it."""
        row_count, column_count = visible.shape
        pixels = np.asarray(image.resize((column_count * PATCH_SIDE, row_count * PATCH_SIDE), Image.Resampling.BICUBIC))
        patches = pixels.reshape(row_count, PATCH_SIDE, column_count, -1).swapaxes(1, 2)[visible]
        state, tokens = self._early_session(
            patches=patches.reshape(1, len(patches), -1).astype(np.float32),
            positions=self._get_positions(row_count, column_count)[visible],
        )
        return EarlyActivations(state, visible, np.concatenate([tokens[0].mean(axis=0), tokens[0].std(axis=0)]))

    def run_late_blocks(self, activations: EarlyActivations) -> tuple[Tokens, Tokens]:
        """Return the class token and the (row_count, column_count, token_length) patch tokens.

        A token joins TOKEN_WIDTH numbers from each tapped block. Patches that were not run are zero.
        """
        ((tokens,),) = self._late_session(state=activations.state)
        grid = np.zeros((*activations.visible.shape, tokens.shape[1]), np.int8)
        grid[activations.visible] = tokens[1:]
        return tokens[0].copy(), grid

    def compute_self_test_output(self) -> FloatArray:
        """Return 24 numbers of the last tapped block's mean token for a fixed pattern."""
        pattern = Image.merge("RGB", [Image.linear_gradient("L"), *[Image.radial_gradient("L")] * 2])
        _, tokens = self.run_late_blocks(self.run_early_blocks(pattern, np.ones((4, 4), np.bool_)))
        return np.asarray(tokens.mean(axis=(0, 1), dtype=np.float32)[-TOKEN_WIDTH::16])

    def run_self_test(self, expected_output: Sequence[int]) -> None:
        """Raise `RoomtraceError` unless `compute_self_test_output` agrees with `expected_output` on this processor."""
        correlation = np.corrcoef(self.compute_self_test_output(), expected_output)[0, 1]
        if not correlation > MIN_SELF_TEST_CORRELATION:
            raise RoomtraceError(
                f"The model failed its self-test on this machine (correlation={correlation:.2f}; expected above "
                f"{MIN_SELF_TEST_CORRELATION}), so its findings could not be trusted. Reinstall onnxruntime, or use "
                "another machine or `--method colour`."
            )


def _build_early_session(checkpoint: Mapping[str, Array], block_count: int) -> Session:
    graph = GraphBuilder(patches=np.float32, positions=np.float32)
    # Pixel normalization is folded into the patch embedding.
    kernel = checkpoint["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    kernel = kernel / PIXEL_DEVIATION[:, None]
    bias = checkpoint["embeddings.patch_embeddings.projection.bias"] - PIXEL_MEAN @ kernel.sum(axis=(0, 1))
    state = graph.add_node("MatMul", "patches", kernel.reshape(-1, len(bias)).astype(np.float32))
    state = graph.add_node("Add", graph.add_node("Add", state, bias.astype(np.float32)), "positions")
    class_token = checkpoint["embeddings.cls_token"] + checkpoint["embeddings.position_embeddings"][:, :1]
    state = graph.add_node("Concat", class_token, state, axis=1)
    for index in range(block_count):
        state = _add_block(graph, state, checkpoint, index)
    return graph.create_session(state, _add_normalization(graph, state, checkpoint))


def _build_late_session(checkpoint: Mapping[str, Array], taps: Sequence[int], early_exit_block: int) -> Session:
    graph, state, tapped = GraphBuilder(state=np.float32), "state", []
    step, zero_point = np.array(1 / TOKEN_SCALE, np.float32), np.array(0, np.int8)
    for block_count in range(early_exit_block, max(taps) + 1):
        if block_count > early_exit_block:
            state = _add_block(graph, state, checkpoint, block_count - 1)
        if block_count in taps:
            normalized = _add_normalization(graph, state, checkpoint)
            tapped.append(graph.add_node("QuantizeLinear", normalized, step, zero_point))
    return graph.create_session(graph.add_node("Concat", *tapped, axis=2))


def _add_block(graph: GraphBuilder, state: str, checkpoint: Mapping[str, Array], index: int) -> str:
    def get_tensor(name: str) -> Array:
        return checkpoint[f"encoder.layer.{index}.{name}"]

    def add_norm(name: str, operand: str) -> str:
        weight, bias = get_tensor(f"{name}.weight"), get_tensor(f"{name}.bias")
        return graph.add_node("LayerNormalization", operand, weight, bias, epsilon=1e-6)

    def add_linear(name: str, operand: str, layer_scale: Array | float = 1) -> str:
        weights, bias = get_tensor(f"{name}.weight").T * layer_scale, get_tensor(f"{name}.bias") * layer_scale
        return graph.add_linear(operand, QuantizedLinear.quantize_weights(weights, bias))

    normalized = add_norm("norm1", state)
    projections = (add_linear(f"attention.attention.{role}", normalized) for role in ("query", "key", "value"))
    attended = graph.add_node("MultiHeadAttention", *projections, num_heads=len(get_tensor("norm1.bias")) // HEAD_WIDTH)
    attended = add_linear("attention.output.dense", attended, get_tensor("layer_scale1.lambda1"))
    state = graph.add_node("Add", state, attended)
    hidden = graph.add_node("Gelu", add_linear("mlp.fc1", add_norm("norm2", state)))
    return graph.add_node("Add", state, add_linear("mlp.fc2", hidden, get_tensor("layer_scale2.lambda1")))


def _add_normalization(graph: GraphBuilder, state: str, checkpoint: Mapping[str, Array]) -> str:
    return graph.add_node("LayerNormalization", state, np.ones_like(checkpoint["layernorm.weight"]), epsilon=1e-6)


def _resize_positions(positions: FloatArray, row_count: int, column_count: int) -> FloatArray:
    """Interpolate the square of position embeddings to a grid. ONNX's cubic kernel is PyTorch's; Pillow's is not."""
    graph, side = GraphBuilder(square=np.float32), round(len(positions) ** 0.5)
    shape = np.array([1, positions.shape[1], row_count, column_count])
    session = graph.create_session(graph.add_node("Resize", "square", "", "", shape, mode="cubic"))
    (resized,) = session(square=positions.T.reshape(1, -1, side, side))
    return np.ascontiguousarray(resized[0].transpose(1, 2, 0))
