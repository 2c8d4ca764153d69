"""The native kernels against ONNX Runtime, at sizes that make them recipes, and the size rule."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from equivalence import assert_same, op_counts
from support import parse, slim

FLOATS = [np.float32, np.float16, np.float64]
INTEGERS = [np.int32, np.int64]
SHAPE = (5, 67, 131)
EVERYTHING = ("--size-threshold", 1 << 40)


def ints(*values):
    return np.array(values, np.int64)


def operations(dtype):
    """Yields an operator, its inputs and its attributes."""
    rng = np.random.default_rng(0)

    def data(*shape):
        return (rng.uniform(1, 9, shape) * rng.choice([-1, 1], shape)).astype(dtype)

    x = data(*SHAPE)
    for op in "Add", "Sub", "Mul", "Div", "Min", "Max", "Equal", "Less", "GreaterOrEqual":
        yield op, [x, data(67, 1)], {}
        yield op, [data(5, 1, 131), data(67, 131)], {}
    for op in "Neg", "Abs", "Sign":
        yield op, [x], {}
    for perm in [2, 1, 0], [0, 2, 1], [1, 0, 2], [1, 2, 0]:
        yield "Transpose", [x], {"perm": perm}
    for axis in range(3):
        yield "Concat", [x, x[::-1]], {"axis": axis}
        yield "Gather", [x, rng.integers(-5, 5, (2, 40))], {"axis": axis}
        yield "GatherElements", [x, rng.integers(-5, 5, SHAPE)], {"axis": axis}
        yield "Slice", [x, ints(1), ints(-1), ints(axis), ints(2)], {}
        yield "Slice", [x, ints(-2), ints(-999), ints(axis), ints(-1)], {}
        yield "ReduceMax", [x], {"axes": [axis], "keepdims": axis % 2}
        yield "ReduceSum", [np.abs(x), ints(axis)], {}
    for mode in "constant", "edge", "reflect":
        yield "Pad", [x, ints(0, 2, 1, 0, 0, 3)], {"mode": mode}
    for to in onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE, onnx.TensorProto.INT8, onnx.TensorProto.BOOL:
        yield "Cast", [x], {"to": to}
    yield "Mod", [x, data(131)], {"fmod": int(dtype in FLOATS)}
    yield "Clip", [x, np.array(-2, dtype), np.array(3, dtype)], {}
    yield "Clip", [x, None, np.array(3, dtype)], {}
    yield "Where", [data(67, 1) > 0, x, data(131)], {}
    yield "Expand", [data(67, 1), ints(*SHAPE)], {}
    yield "Tile", [data(2, 67, 3), ints(3, 1, 40)], {}
    if dtype != np.int32:  # The runtime has no kernel.
        yield "Trilu", [x, np.array(3)], {"upper": 0}
    yield "GatherND", [x, rng.integers(-5, 5, (300, 2))], {}
    yield "ScatterND", [x, ints(3, 1).reshape(2, 1), data(2, 67, 131)], {}
    yield "CumSum", [np.abs(x), np.array(0)], {}
    yield "MatMul", [np.abs(x), np.abs(data(131, 40))], {}
    if dtype == np.float32:
        yield "LayerNormalization", [x, data(131), 50 + data(131)], {}
    if dtype in FLOATS:
        for op in "Sqrt", "Log", "Exp", "Reciprocal", "Sin", "Tanh", "Sigmoid", "Floor", "Round", "Softmax":
            yield op, [np.abs(x)], {}


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_folded_values_are_the_runtimes(dtype):
    nodes, constants = [], []
    for index, (op, inputs, attributes) in enumerate(operations(dtype)):
        names = ["" if array is None else f"c{index}_{place}" for place, array in enumerate(inputs)]
        constants += [numpy_helper.from_array(array, name) for array, name in zip(inputs, names, strict=True) if name]
        nodes.append(helper.make_node(op, names, [f"{op}{index}"], **attributes))
    graph = helper.make_graph(nodes, "g", [], [], constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    model.graph.output.extend(onnx.shape_inference.infer_shapes(model).graph.value_info)
    result = slim(model, *EVERYTHING)
    assert set(op_counts(result)) <= {"Identity"}
    assert_same(model, result, {})


def with_weights(text, **sizes):
    model = parse(text)
    rng = np.random.default_rng(0)
    for name, shape in sizes.items():
        model.graph.initializer.append(numpy_helper.from_array(rng.standard_normal(shape).astype(np.float32), name))
    return model


def test_a_weight_that_several_folds_use_up_is_freed():
    model = with_weights(
        """g (float[N,128] x) => (float[N,128] y) <int64[1] a = {0}, int64[1] b = {128}, int64[1] c = {256}> {
        top = Slice(w, a, b)  bottom = Slice(w, b, c)  h = MatMul(x, top)  t = Tanh(h)  y = MatMul(t, bottom) }""",
        w=(256, 128),
    )
    result = slim(model, "--skip-optimizations", "graph_fusion")
    assert op_counts(result) == {"MatMul": 2, "Tanh": 1}
    assert_same(model, result, tolerance=1e-3)


def test_a_tied_weight_is_not_copied():
    text = "g (int64[B,S] i) => (float[B,S,256] y) { e = Gather(w, i)  t = Transpose(w)  y = MatMul(e, t) }"
    model = with_weights(text, w=(256, 128))
    assert slim(model).ByteSize() < model.ByteSize() * 1.01
    assert "Transpose" not in op_counts(slim(model, *EVERYTHING))


@pytest.mark.parametrize(("fills", "left"), [(2, 0), (12, 12)])
def test_folds_that_grow_the_file_are_made_together_or_not_at_all(fills, left):
    lines = [f"f{n} = ConstantOfShape<value = float[1] {{{n + 2}}}>(s)" for n in range(fills)]
    names = ", ".join(f"f{n}" for n in range(fills))
    model = with_weights(
        f"""g (float[N,1024] x) => (float[M,1024] y) <int64[2] s = {{4, 1024}}> {{
        {" ".join(lines)}  y = Concat<axis = 0>(x, w, {names}) }}""",
        w=(256, 1024),
    )
    assert op_counts(slim(model))["ConstantOfShape"] == left


def test_weights_that_differ_in_one_element_stay_apart():
    names = [f"w{n}" for n in range(8)]
    model = parse(f"g (float[N,200] x) => (float[M,200] y) {{ y = Concat<axis = 0>(x, {', '.join(names)}) }}")
    for index, name in enumerate(names):
        weight = np.zeros((200, 200), np.float32)
        weight[-1, -1] = index % 3
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    result = slim(model)
    assert len(result.graph.initializer) == 3
    assert_same(model, result)
