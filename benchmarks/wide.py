"""Inputs and flags that real exports do not cover: the very small, the very large and the oddly stored."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from benchmarks import synthetic
from benchmarks.tools import OURS, Case

Writer = Callable[[Path], None]
ALONE: tuple[str, ...] = (OURS, "cp")
WITH_PEER = (*ALONE, "onnxslim")


def write_transformer(layers: int, width: int, path: Path) -> None:
    onnx.save(synthetic.transformer(layers, width), path)


def write_repeats(step: str, count: int, path: Path) -> None:
    onnx.save(synthetic.model_of(synthetic.repeated(step, count), f"x{count}"), path)


def write_nested(path: Path) -> None:
    onnx.save(synthetic.nested(depth=24, layers_each=4), path)


def write_small_tensors(count: int, path: Path) -> None:
    body = synthetic.repeated("a# = MatMul(x#, wq#) b# = MatMul(a#, wk#) x@ = Add(x#, b#) ", count // 2)
    onnx.save(synthetic.with_weights(synthetic.model_of(body, f"x{count // 2}", 32), count // 2, 32), path)


def write_constant_nodes(path: Path) -> None:
    model = synthetic.transformer(24, 1024)
    nodes = [onnx.helper.make_node("Constant", [], [tensor.name], value=tensor) for tensor in model.graph.initializer]
    graph = onnx.helper.make_graph([*nodes, *model.graph.node], "g", model.graph.input, model.graph.output)
    model.graph.CopyFrom(graph)
    onnx.save(model, path)


def write_float_data(path: Path) -> None:
    model = synthetic.transformer(24, 1024)
    for tensor in model.graph.initializer:
        if tensor.raw_data:
            tensor.float_data.extend(np.frombuffer(tensor.raw_data, np.float32).tolist())
            tensor.ClearField("raw_data")
    onnx.save(model, path)


def write_external(path: Path) -> None:
    layers, width = 80, 4096  # Two weights of 64 MiB in each.
    model = synthetic.model_of(synthetic.repeated(synthetic.LAYER, layers), f"x{layers}", width)
    values = np.random.default_rng(0).standard_normal((width, width), np.float32) / np.float32(width)
    with path.with_name(f"{path.name}.data").open("wb") as data:
        for number, name in enumerate(synthetic.weight_names(layers)):
            tensor = model.graph.initializer.add(name=name, data_type=onnx.TensorProto.FLOAT, dims=values.shape)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in ("location", f"{path.name}.data"), ("offset", data.tell()), ("length", values.nbytes):
                tensor.external_data.add(key=key, value=str(value))
            data.write(np.roll(values, number).data)
    onnx.save(model, path)


def write_folder(path: Path) -> None:
    path.mkdir()
    for layers in range(1, 41):
        write_transformer(layers, 128, path / f"{layers}.onnx")


def wide_cases() -> Iterator[tuple[Case, Writer]]:
    def case(name: str, file: str = "model.onnx", tools: tuple[str, ...] = WITH_PEER, checked: bool = True) -> Case:
        return Case(name, Path(file), tools, is_checked=checked)

    yield case("10 kB model"), partial(write_transformer, 4, 12)
    for nodes in 30_000, 100_000, 300_000:
        tools = WITH_PEER if nodes == 30_000 else ALONE
        layers = nodes // synthetic.NODES_PER_LAYER
        yield case(f"{nodes:,} nodes", tools=tools, checked=False), partial(write_transformer, layers, 8)
    for name, step in ("chain", synthetic.CHAIN), ("fan", synthetic.FAN):
        for nodes in 30_000, 300_000:
            yield case(f"{name} of {nodes:,}", tools=ALONE, checked=False), partial(write_repeats, step, nodes // 3)
    yield case("weights in Constant nodes"), write_constant_nodes
    yield case("weights in float_data"), write_float_data
    yield case("5,000 small tensors"), partial(write_small_tensors, 5000)
    yield case("subgraphs 24 deep"), write_nested
    yield case("10 GiB external weights", tools=ALONE, checked=False), write_external
    yield case("folder of 40 models", "models", ALONE, checked=False), write_folder

    large = partial(write_transformer, 24, 1024)
    for flags in "", "--dtype fp16", "--opset 23", "--save-as-external-data", "--inspect", "--model-check":
        flagged = case(f"200 MB {flags}".strip(), checked=flags not in ("--dtype fp16", "--inspect"))
        shapes = ("--model-check-inputs", "x0:1,8,1024") if flags == "--model-check" else ()
        tools = ALONE if flags.startswith("--opset") else flagged.tools
        yield replace(flagged, flags=(*flags.split(), *shapes), tools=tools), large
    yield replace(case("200 MB in Python's slim()"), is_python_call=True), large
