"""--dtype. ONNX Runtime's CPU kernels compute float16 in float, so overflow is looked for in the values themselves."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

from equivalence import all_nodes, assert_close, op_counts, random_feed, session
from support import parse, slim

HALF, FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT


def types(values):
    return [value.type.tensor_type.elem_type for value in values]


def halved(feed):
    return {name: data.astype(np.float16) if data.dtype == np.float32 else data for name, data in feed.items()}


def assert_no_cast_pairs(model):
    casts = [node for node in all_nodes(model.graph.node) if node.op_type == "Cast"]
    assert not {node.output[0] for node in casts} & {node.input[0] for node in casts}


def convert(original, feed, tolerance=1e-2, strict=True):
    """Converts to float16 and compares. If `strict`, also in the reference evaluator, which does overflow."""
    result = slim(original, "--dtype", "fp16")
    onnx.checker.check_model(result, full_check=True)
    assert_no_cast_pairs(result)
    expected = session(original).run(None, feed)
    runners = [session(result), session(result, optimized=True), *([ReferenceEvaluator(result)] if strict else [])]
    for runner in runners:
        with np.errstate(over="raise"):
            actual = runner.run(None, halved(feed))
        for got, wanted in zip(actual, expected, strict=True):
            assert got.dtype == (np.float16 if wanted.dtype == np.float32 else wanted.dtype)
            assert_close(got.astype(wanted.dtype), wanted, tolerance)
    return result


def test_samples_halve_and_come_back(sample):
    feed = random_feed(sample)
    half = slim(sample, "--dtype", "fp16", "--keep-io-types")
    assert_no_cast_pairs(half)
    assert types(half.graph.output) == types(onnx.load(sample).graph.output)
    sizes = {
        kind: sum(np.prod(t.dims) for t in half.graph.initializer if t.data_type == kind) for kind in (HALF, FLOAT)
    }
    assert sizes[HALF] > 20 * sizes[FLOAT]
    widened = slim(half, "--dtype", "fp32")
    assert HALF not in types(widened.graph.value_info) + [t.data_type for t in widened.graph.initializer]
    for model in half, widened:
        assert_close(session(model).run(None, feed), session(sample).run(None, feed), 5e-2)


def test_interface_follows_unless_kept():
    model = parse(
        "g (float[N] x, int64[N] i, float[1] w = {2}) => (float[N] y, int64[N] j) { y = Mul(x, w) j = Neg(i) }"
    )
    result = convert(model, random_feed(model))
    assert types(result.graph.input) == [HALF, TensorProto.INT64, FLOAT]
    assert op_counts(slim(model, "--dtype", "fp16", "--freeze-initializers"))["Cast"] == 0
    kept = slim(model, "--dtype", "fp16", "--keep-io-types")
    assert types(kept.graph.input) == types(model.graph.input)
    assert types(kept.graph.output) == types(model.graph.output)
    assert HALF in types(kept.graph.value_info)


NORMALIZATIONS = {
    "layer": "m = ReduceMean<axes = [-1]>(x) d = Sub(x, m) s = Pow(d, two) v = ReduceMean<axes = [-1]>(s) "
    "e = Add(v, eps) r = Sqrt(e) n = Div(d, r)",
    "rms": "s = Mul(x, x) v = ReduceMean<axes = [-1]>(s) e = Add(v, eps) r = Sqrt(e) i = Reciprocal(r) n = Mul(x, i)",
    "l2": "r = ReduceL2<axes = [-1]>(x) c = Clip(r, eps) n = Div(x, c)",
}


@pytest.mark.parametrize("scale", [1000, 0])
@pytest.mark.parametrize("body", NORMALIZATIONS.values(), ids=NORMALIZATIONS)
def test_normalizations_take_large_and_zero_activations(body, scale):
    constants = "<float two = {2}, float eps = {1e-12}>"
    model = parse(f"g (float[N,64] x) => (float[N,64] y) {constants} {{ {body} y = Tanh(n) }}", opset=13)
    result = convert(model, {"x": random_feed(model)["x"] * np.float32(scale)})
    assert op_counts(result)["Cast"] == 2


@pytest.mark.parametrize(
    "masking", ["f = Cast<to = 1>(hide) b = Mul(f, lowest) s = Add(x, b)", "s = Where(hide, lowest, x)"]
)
def test_masks_stay_finite(masking):
    model = parse(
        f"g (float[2,3] x, bool[2,3] hide) => (float[2,3] y) <float lowest = {{-3.4e38}}> "
        f"{{ {masking} y = Softmax(s) }}"
    )
    result = convert(model, {**random_feed(model), "hide": np.array([[0, 1, 0], [1, 1, 1]], bool)})
    assert all(np.isfinite(numpy_helper.to_array(tensor)).all() for tensor in result.graph.initializer)


def test_a_huge_output_saturates():
    model = parse("g (float[2] x, bool[2] c) => (float[2] y) <float lowest = {-1e30}> { y = Where(c, lowest, x) }")
    feed = {"x": np.ones(2, np.float16), "c": np.array([True, False])}
    assert session(slim(model, "--dtype", "fp16")).run(None, feed)[0].tolist() == [-65504, 1]


def test_sizes_and_positions_stay_exact():
    model = parse("""g (float[N] x) => (float[N] y, int64 half)
        <int64 zero = {0}, int64 one = {1}, float rate = {0.7}> {
        n = Size(x)  r = Range(zero, n, one)  p = Cast<to = 1>(r)  a = Mul(p, rate)  s = Sin(a)  y = Add(x, s)
        f = Cast<to = 1>(n)  m = Mul(f, rate)  half = Cast<to = 7>(m) }""")
    convert(model, random_feed(model, {"N": 70001}))


def test_inputs_that_must_be_float_stay_so():
    model = parse("""g (float[1,1,2,2] x) => (float[1,1,4,4] y) <float[4] scales = {1, 1, 2, 2}> {
        e = Relu(x)  y = Resize(e, "", scales) }""")
    assert op_counts(convert(model, random_feed(model)))["Cast"] == 0


@pytest.mark.parametrize("perm", ["1, 0, 2", "1, 2, 0"])
@pytest.mark.parametrize("other", ["4,4", "4,4,4"])
def test_a_batch_transposed_before_a_matmul_loads(perm, other):
    body = f"t = Transpose<perm = [{perm}]>(x)  y = MatMul(t, w)"
    model = parse(f"g (float[4,4,4] x, float[{other}] w) => (float[4,4,4] y) {{ {body} }}")
    convert(model, random_feed(model))


def test_subgraphs_are_converted():
    model = parse("""g (float[3] x, bool c, int64 n) => (float[3] y, float[3] total, float[K,3] steps)
        <float k = {0.5}> {
        y = If(c) <then_branch = t () => (float[3] a) { a = Mul(x, k) },
                   else_branch = e () => (float[3] b) { b = Tanh(x) }>
        sum, steps = Loop(n, "", y) <
          body = b (int64 i, bool go, float[3] s) => (bool on, float[3] next, float[3] step) {
          on = Identity(go)  square = Mul(x, x)  next = Add(s, square)  step = Neg(x) }>
        total = Log(sum) }""")
    feed = {"x": np.array([300, 2, 1], np.float32), "c": np.array(True), "n": np.array(3)}
    result = convert(model, feed, strict=False)
    branching, loop = (node for node in result.graph.node if node.op_type in ("If", "Loop"))
    assert [types(branch.g.output) for branch in branching.attribute] == [[HALF], [HALF]]
    assert types(loop.attribute[0].g.output)[1:] == [FLOAT, HALF]


def test_quantized_operators_are_not_parted():
    model = parse("""g (float[2] x) => (float[2] y) <float s = {0.5}> {
        n = Neg(x)  q = QuantizeLinear(n, s)  d = DequantizeLinear(q, s)  t = Sigmoid(d)
        p = QuantizeLinear(t, s)  y = DequantizeLinear(p, s) }""")
    kinds = " ".join(node.op_type for node in convert(model, random_feed(model), strict=False).graph.node)
    assert "QuantizeLinear DequantizeLinear Sigmoid QuantizeLinear" in kinds


def test_sequences_keep_their_type():
    model = parse("""g (float[N] x, int64 k) => (float[N] y) {
        n = Neg(x)  s = SequenceConstruct(x, n)  e = SequenceAt(s, k)  y = Relu(e) }""")
    convert(model, random_feed(model), strict=False)
