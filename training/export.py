"""Writing trained weights into the hub's int8 graph, on its own scales, so that no byte moves."""

from collections.abc import Iterator

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.numpy_helper import to_array

from training.model import WORDS, Weights

# The hub's weights use seven bits, since processors without VNNI overflow on eight.
LARGEST_WEIGHT = 64


def trained_file(original: bytes, weights: Weights) -> bytes:
    model = onnx.load_from_string(original)
    for stored, values in _replacements(model.graph, weights):
        stored.raw_data = values.tobytes()
    trained: bytes = model.SerializeToString()
    assert len(trained) == len(original)
    return trained


def _replacements(
    graph: onnx.GraphProto, weights: Weights
) -> Iterator[tuple[onnx.TensorProto, NDArray[np.generic]]]:
    stored = {tensor.name: tensor for tensor in graph.initializer}

    def steps(name: str, values: NDArray[np.float32]) -> NDArray[np.float32]:
        scale, zero = to_array(stored[f"{name}_scale"]), to_array(stored[f"{name}_zero_point"])
        return np.asarray(np.rint(values / scale) + zero)

    for name, weight in weights.items():
        if name in stored:
            yield stored[name], weight.detach().numpy()
        elif name == WORDS:
            yield (
                stored[f"{name}_quantized"],
                steps(name, weight.detach().numpy()).clip(0, 255).astype(np.uint8),
            )
    for node in graph.node:
        if node.op_type == "MatMulInteger":
            layer = node.name.strip("/").rpartition("/")[0].replace("/", ".")
            values = steps(
                node.input[1].removesuffix("_quantized"), weights[f"{layer}.weight"].detach().numpy().T
            )
            yield stored[node.input[1]], values.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT).astype(np.int8)
