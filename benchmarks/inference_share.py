"""python -P benchmarks/inference_share.py FOLDER: for how many values do other tools determine the whole shape?

Needs onnx, onnxruntime, sympy and onnx-shape-inference. `MODELS=FOLDER unit-tests "[models]"` counts ours alike.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx
import onnx_ir
from onnx_shape_inference import infer_symbolic_shapes
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

TOOLS: dict[str, Callable[[onnx.ModelProto], onnx.ModelProto]] = {
    "onnx": lambda model: onnx.shape_inference.infer_shapes(model, data_prop=True),
    "onnxruntime": lambda model: SymbolicShapeInference.infer_shapes(model, auto_merge=True),
    "onnx-shape-inference": lambda model: onnx_ir.to_proto(infer_symbolic_shapes(onnx_ir.from_proto(model))),
}


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def without_hints(path: Path) -> onnx.ModelProto:
    """The model with a name on every dynamic input dim and no other shape declared."""
    model = onnx.load(path)
    for index, port in enumerate(model.graph.input):
        for axis, dim in enumerate(port.type.tensor_type.shape.dim):
            if dim.dim_value <= 0 and not dim.dim_param.isidentifier():
                dim.dim_param = f"input{index}_{axis}"
    for graph in graphs_in(model.graph):
        del graph.value_info[:]
        for port in graph.output:
            port.type.tensor_type.ClearField("shape")
    return model


def computed_values(graph: onnx.GraphProto) -> list[str]:
    return [name for node in graph.node if node.op_type != "Constant" for name in node.output if name]


def count_determined(model: onnx.ModelProto) -> int:
    symbols = {dim.dim_param for port in model.graph.input for dim in port.type.tensor_type.shape.dim}

    def is_determined(dim: onnx.TensorShapeProto.Dimension) -> bool:
        names = set(re.findall(r"\b[A-Za-z_]\w*\b(?!\()", dim.dim_param))
        return dim.HasField("dim_value") or (dim.dim_param != "" and names <= symbols)

    count = 0
    for graph in graphs_in(model.graph):
        types = {port.name: port.type.tensor_type for port in [*graph.value_info, *graph.output]}
        known = [types[name] for name in computed_values(graph) if name in types]
        count += sum(tensor.HasField("shape") and all(map(is_determined, tensor.shape.dim)) for tensor in known)
    return count


def main(folder: Path) -> None:
    totals: Counter[str] = Counter()
    for path in sorted(folder.glob("*.onnx")):
        model = without_hints(path)
        counts = {"values": sum(len(computed_values(graph)) for graph in graphs_in(model.graph))}
        for name, infer in TOOLS.items():
            try:
                counts[name] = count_determined(infer(onnx.load_from_string(model.SerializeToString())))
            except Exception as error:
                print(f"{path.stem}: {name} fails: {str(error)[:80]!r}")
                counts[name] = 0
        print(f"{path.stem}: {counts}", flush=True)
        totals.update(counts)
    for name in TOOLS:
        print(f"{name}: {totals[name]} of {totals['values']} ({totals[name] / totals['values']:.1%})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
