"""Models that skl2onnx and ONNX Runtime's quantizers and transformer optimizer write, and those that the last reads."""

import numpy as np
import onnx
import pytest

from equivalence import assert_same, op_counts, random_feed
from support import ROOT, parse, save, slim

WIDTH, HEADS = 32, 4


def layer_norm(source, result):
    return f"""
        {result}_mean = ReduceMean<axes = [-1]>({source})
        {result}_centred = Sub({source}, {result}_mean)
        {result}_square = Pow({result}_centred, two)
        {result}_variance = ReduceMean<axes = [-1]>({result}_square)
        {result}_safe = Add({result}_variance, epsilon)
        {result}_deviation = Sqrt({result}_safe)
        {result}_normal = Div({result}_centred, {result}_deviation)
        {result}_scaled = Mul({result}_normal, gain_{result})
        {result} = Add({result}_scaled, bias_{result})"""


def linear(source, result):
    return f"{result}_product = MatMul({source}, weight_{result}) {result} = Add(bias_{result}, {result}_product)"


def reshape(source, tail, result):
    return f"""
        {result}_shape = Shape({source})
        {result}_batch = Gather({result}_shape, zero)
        {result}_length = Gather({result}_shape, one)
        {result}_batches = Unsqueeze({result}_batch, axis0)
        {result}_lengths = Unsqueeze({result}_length, axis0)
        {result}_target = Concat<axis = 0>({result}_batches, {result}_lengths, {tail})
        {result} = Reshape({source}, {result}_target)"""


def bert_layer(opset):
    """As PyTorch's TorchScript exporter writes one with eager attention."""
    model = parse(
        f"""g (float[batch, length, {WIDTH}] x, int64[batch, length] mask) => (float[batch, length, {WIDTH}] y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64[1] axis0 = {{0}}, int64[1] axis1 = {{1}}, int64[1] axis2 = {{2}},
         int64[1] heads = {{{HEADS}}}, int64[1] size = {{{WIDTH // HEADS}}}, int64[1] width = {{{WIDTH}}},
         float two = {{2}}, float epsilon = {{1e-5}}, float unit = {{1}}, float low = {{-10000}}, float half = {{0.5}},
         float root2 = {{1.4142135}}, float root_size = {{{(WIDTH // HEADS) ** 0.5}}}> {{
            rows = Unsqueeze(mask, axis1)
            cube = Unsqueeze(rows, axis2)
            real = Cast<to = 1>(cube)
            hidden = Sub(unit, real)
            penalty = Mul(hidden, low)
            {layer_norm("x", "a")}
            {linear("a", "q")} {reshape("q", "heads, size", "qs")} qt = Transpose<perm = [0, 2, 1, 3]>(qs)
            {linear("a", "k")} {reshape("k", "heads, size", "ks")} kt = Transpose<perm = [0, 2, 3, 1]>(ks)
            {linear("a", "v")} {reshape("v", "heads, size", "vs")} vt = Transpose<perm = [0, 2, 1, 3]>(vs)
            scores = MatMul(qt, kt)
            scaled = Div(scores, root_size)
            masked = Add(scaled, penalty)
            odds = Softmax<axis = -1>(masked)
            mixed = MatMul(odds, vt)
            back = Transpose<perm = [0, 2, 1, 3]>(mixed)
            {reshape("back", "width", "merged")} {linear("merged", "o")}
            first_sum = Add(o, a)
            {layer_norm("first_sum", "b")} {linear("b", "up")}
            narrow = Div(up, root2)
            erf = Erf(narrow)
            gate = Add(erf, unit)
            gated = Mul(up, gate)
            gelu = Mul(gated, half)
            {linear("gelu", "down")}
            second_sum = Add(down, b)
            {layer_norm("second_sum", "y")}
        }}""",
        opset,
    )
    rng = np.random.default_rng(0)
    for name in sorted({name for node in model.graph.node for name in node.input}):
        if shape := {"weight": (WIDTH, WIDTH), "gain": WIDTH, "bias": WIDTH}.get(name.split("_")[0]):
            model.graph.initializer.append(onnx.numpy_helper.from_array(rng.normal(0, 0.3, shape).astype("f"), name))
    return model


def optimized_by_runtime(model):
    from onnxruntime.transformers.optimizer import optimize_by_fusion

    return optimize_by_fusion(onnx.ModelProto.FromString(model.SerializeToString()), "bert", HEADS, WIDTH).model


@pytest.mark.parametrize("opset", [14, 17])
def test_the_transformer_optimizer_fuses_as_much_as_before(opset):
    original = bert_layer(opset)
    before, after = (op_counts(optimized_by_runtime(model)) for model in (original, slim(original)))
    for kind in "Attention", "Normalization", "Gelu":
        was, now = (sum(count for op, count in counts.items() if kind in op) for counts in (before, after))
        assert now >= was > 0, kind


def test_the_transformer_optimizers_output():
    fused = optimized_by_runtime(bert_layer(17))
    fused.opset_import.add(domain="com.microsoft", version=1)
    slimmed = slim(fused)
    assert op_counts(slimmed).total() <= op_counts(fused).total()
    assert_same(fused, slimmed, random_feed(fused) | {"mask": np.array([[1, 1], [1, 0]])})


def quantize(source, target, form):
    from onnxruntime import quantization
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    class Calibration(quantization.CalibrationDataReader):
        feeds = iter([random_feed(source)])

        def get_next(self):
            return next(self.feeds, None)

    if form == "dynamic":
        quantization.quantize_dynamic(source, target)
    elif form == "4-bit":
        quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=16)
        quantizer.process()
        onnx.save(quantizer.model.model, target)
    else:
        chosen = quantization.QuantFormat[form]
        quantization.quantize_static(
            source, target, Calibration(), chosen, activation_type=quantization.QuantType.QUInt8
        )


@pytest.mark.parametrize(
    ("form", "network", "kept"),
    [
        ("QDQ", "bert", "DequantizeLinear"),
        ("QDQ", "upscaler", "QuantizeLinear"),
        ("QOperator", "bert", "QLinearMatMul"),
        ("dynamic", "bert", "MatMulInteger"),
        ("4-bit", "bert", "MatMulNBits"),
    ],
)
def test_a_quantized_model_shrinks_around_its_quantized_operators(form, network, kept, tmp_path):
    source = save(bert_layer(17), tmp_path / "in.onnx") if network == "bert" else ROOT / f"models/{network}.onnx"
    quantized = tmp_path / "quantized.onnx"
    quantize(source, quantized, form)
    slimmed = slim(quantized)
    before, after = op_counts(quantized), op_counts(slimmed)
    assert after[kept] == before[kept] > 0
    assert after.total() < before.total()
    assert_same(quantized, slimmed)


def test_scikit_learn_models():
    from skl2onnx import to_onnx
    from sklearn import decomposition, ensemble, linear_model, mixture, neighbors, pipeline, preprocessing, svm

    rows = np.random.default_rng(0).standard_normal((60, 5)).astype(np.float32)
    labels = (rows[:, 0] > 0).astype(int) + (rows[:, 1] > 0)
    for steps in (
        [preprocessing.StandardScaler(), decomposition.PCA(3), linear_model.LogisticRegression()],
        [preprocessing.PolynomialFeatures(2), ensemble.RandomForestClassifier(3, random_state=0)],
        [preprocessing.MinMaxScaler(), svm.SVR()],
        [neighbors.KNeighborsRegressor(3)],
        [mixture.GaussianMixture(2, random_state=0)],
    ):
        model = to_onnx(pipeline.make_pipeline(*steps).fit(rows, labels), rows[:1])
        slimmed = slim(model)
        assert op_counts(slimmed).total() <= op_counts(model).total()
        assert_same(model, slimmed, {"X": rows[:7] + 0.1}, {"X": rows[:1] + 0.1})
