"""Runs models in ONNX Runtime and says whether two of them agree. The benchmarks use it too."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

Model = onnx.ModelProto | Path
Feed = dict[str, Any]

ort.set_default_logger_severity(4)


def structure(model: Model) -> onnx.ModelProto:
    """The model without its external weights."""
    return onnx.load(model, load_external_data=False) if isinstance(model, Path) else model


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g.node)


def op_counts(model: Model) -> Counter[str]:
    """Nodes by operator, subgraphs included and Constant left out."""
    return Counter(node.op_type for node in all_nodes(structure(model).graph.node) if node.op_type != "Constant")


def random_feed(model: Model, dims: Mapping[str, int] | None = None, seed: int = 0) -> Feed:
    """Values for the inputs without a default. A dynamic dim that `dims` does not name is 2; integers are 0 or 1."""
    graph = structure(model).graph
    defaults = {tensor.name for tensor in graph.initializer}
    rng = np.random.default_rng(seed)
    feed = {}
    for value in graph.input:
        if value.name in defaults:
            continue
        tensor = value.type.tensor_type
        shape = [dim.dim_value if dim.dim_value > 0 else (dims or {}).get(dim.dim_param, 2) for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        data = rng.standard_normal(shape) if dtype.kind == "f" else rng.integers(0, 2, shape)
        feed[value.name] = np.asarray(data).astype(dtype)
    return feed


def session(model: Model, optimized: bool = False) -> ort.InferenceSession:
    """Runs the graph as it is written or, if `optimized`, at the runtime's default settings."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimized:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_reuse = False
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def assert_close(actual: Any, expected: Any, tolerance: float = 1e-4) -> None:
    """Compares tensors, sequences and maps. Floats may differ by `tolerance` times their typical magnitude."""
    if isinstance(expected, dict):
        assert_close(np.array(list(actual.items())), np.array(list(expected.items())), tolerance)
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{len(actual)} values for {len(expected)}"
        for pair in zip(actual, expected, strict=True):
            assert_close(pair[0], pair[1], tolerance)
    elif expected is None or expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        tolerance = max(tolerance, 4 * float(np.finfo(expected.dtype).eps))
        finite = np.abs(expected[np.isfinite(expected)].astype(float))
        magnitude = float(np.median(finite)) if finite.size else 0.0
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * magnitude, strict=True)


def assert_same(original: Model, slimmed: Model, *feeds: Feed, tolerance: float = 1e-4) -> None:
    """The slimmed model passes the ONNX checker and gives the original's results. The default is one random feed."""
    onnx.checker.check_model(slimmed)
    before, after = session(original), session(slimmed)
    assert [output.name for output in after.get_outputs()] == [output.name for output in before.get_outputs()]
    for feed in feeds or [random_feed(original)]:
        assert_close(after.run(None, feed), before.run(None, feed), tolerance)
