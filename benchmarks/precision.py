"""Converts each model to float16, and prints its error and the largest value that it holds in float16."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from benchmarks.referee import in_child, reference
from benchmarks.tools import BINARY
from equivalence import Feed, all_nodes, op_counts, session

NORMALIZATIONS = ("LayerNormalization", "RMSNormalization", "GroupNormalization", "InstanceNormalization")
LARGE_ACTIVATION = 1000


def widen(graph: onnx.GraphProto) -> None:
    """Makes a float16 graph compute in float, node for node, so that an overflow shows as a large number."""
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in (*graph.initializer, *(attribute.t for attribute in attributes)):
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    for value in (*graph.input, *graph.output, *graph.value_info):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
        widen(attribute.g)


def normalized_values(graph: onnx.GraphProto) -> set[str]:
    """The inputs of normalizations, fused or written out."""
    makers = {name: node for node in graph.node for name in node.output}
    names = {node.input[0] for node in graph.node if node.op_type in NORMALIZATIONS}
    for mean in (node for node in graph.node if node.op_type == "ReduceMean"):
        square = makers.get(mean.input[0])
        if square and square.op_type == "Pow":
            name = square.input[0]
            while name in makers and makers[name].op_type in ("Cast", "Sub"):
                name = makers[name].input[0]
            names.add(name)
    return names & makers.keys()


def amplify(graph: onnx.GraphProto, names: set[str]) -> None:
    """Scales each of these values so that its largest element is LARGE_ACTIVATION."""
    graph.initializer.append(numpy_helper.from_array(np.array(LARGE_ACTIVATION, np.float32), "large activation"))
    for node in list(graph.node):
        if (name := node.output[0]) in names:
            node.output[0] = f"{name} plain"
            graph.node.extend(peak_nodes(f"{name} plain"))
            graph.node.append(helper.make_node("Div", ["large activation", f"{name} plain peak"], [f"{name} gain"]))
            graph.node.append(helper.make_node("Mul", [f"{name} plain", f"{name} gain"], [name]))


def peak_nodes(name: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Abs", [name], [f"{name} abs"]),
        helper.make_node("ReduceMax", [f"{name} abs"], [f"{name} peak"], keepdims=0),
    ]


def largest_half(model: onnx.ModelProto, halves: list[str], feeds: list[Feed]) -> float:
    """Over the main graph's values. A mask's infinities are no overflow, since float has them too."""
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in halves)
    runner = session(model)
    values = (value for feed in feeds for value in runner.run(None, feed))
    return max(float(np.abs(value[np.isfinite(value)]).max(initial=0)) for value in values)


def row(source: Path, target: Path, described: list[dict[str, Any]]) -> str:
    subprocess.run([BINARY, source, target, "--dtype", "fp16"], check=True, capture_output=True)
    expected = reference(source, described)
    errors = []
    for runner in session(target), session(target, optimized=True):
        for feed, results in expected:
            halved = {name: x.astype(np.float16) if x.dtype == np.float32 else x for name, x in feed.items()}
            for got, wanted in zip(runner.run(None, halved), results, strict=True):
                errors.append(np.abs(got.astype(float) - wanted).max(initial=0) / np.abs(wanted).max(initial=1e-30))

    model, feeds = onnx.load(target), [feed for feed, _ in expected]
    graph = model.graph
    casts = [node for node in all_nodes(graph.node) if node.op_type == "Cast"]
    pairs = {node.output[0] for node in casts} & {node.input[0] for node in casts}
    halves = [v.name for v in (*graph.value_info, *graph.output) if v.type.tensor_type.elem_type == TensorProto.FLOAT16]
    widen(graph)
    peaks = [f"{largest_half(model, halves, feeds):.0f}", ""]
    if names := normalized_values(graph):
        amplify(graph, names)
        peaks[1] = f"{largest_half(model, halves, feeds):.0f}"
    size = f"{target.stat().st_size / source.stat().st_size:.2f}"
    cells = [source.stem, size, op_counts(model).total(), len(casts), len(pairs), f"{np.max(errors):.1e}", *peaks]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-precision", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--feeds", type=Path, metavar="JSON", help="inputs, as for scripts/bench")
    arguments = parser.parse_args()
    feeds = json.loads(arguments.feeds.read_text()) if arguments.feeds else {}
    print("| model | size | nodes | Casts | Cast pairs | error | largest | largest, amplified |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for source in arguments.models:
            print(in_child(row, source, Path(folder, "half.onnx"), feeds.get(source.stem, [])), flush=True)


if __name__ == "__main__":
    main()
