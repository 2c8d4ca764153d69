"""--opset and --expand-ops keep a model's results."""

import numpy as np
import pytest

from equivalence import assert_same, op_counts, random_feed
from support import error_of, parse, report_of, run, save, slim

IMAGE = "float[2,4,4,6] x"

# The model's opset, the oldest that can say the same, and the graph's inputs, constants and nodes.
RESPELT = {
    "slice": (9, 7, IMAGE, "", "y = Slice<starts = [1, -3], ends = [3, 9], axes = [1, 3]>(x)"),
    "top-k": (9, 7, IMAGE, "", "y, i = TopK<k = 2>(x)"),
    "clip": (10, 7, IMAGE, "", "y = Clip<max = 0.5>(x)"),
    "pad": (10, 7, IMAGE, "", "y = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 3.0>(x)"),
    "pad-axes": (18, 7, IMAGE, "int64[2] p = {1, 2}, int64[1] a = {-1}", "y = Pad(x, p, , a)"),
    "upsample": (7, 7, IMAGE, "", "y = Upsample<scales = [1.0, 1.0, 1.5, 2.0]>(x)"),
    "resize-linear": (10, 10, IMAGE, "float[4] s = {1, 1, 1.5, 0.5}", 'y = Resize<mode = "linear">(x, s)'),
    "resize-down": (10, 10, IMAGE, "float[4] s = {1, 1, 0.75, 0.7}", "y = Resize(x, s)"),
    "scatter": (9, 9, "float[2,3] x, int64[1,3] i, float[1,3] u", "", "y = Scatter(x, i, u)"),
    "gemm": (13, 7, "float[2,3] x, float[3,4] w", "", "y = Gemm(x, w)"),
    "softmax-flat": (11, 7, IMAGE, "", "y = Softmax(x)"),
    "softmax-axis": (13, 7, IMAGE, "", "y = LogSoftmax<axis = -3>(x)"),
    "unsqueeze": (12, 7, IMAGE, "", "y = Unsqueeze<axes = [-1, 1]>(x)"),
    "reduce": (12, 7, IMAGE, "", "s = ReduceSum<axes = [-1]>(x) y = ReduceMean<axes = [1], keepdims = 0>(s)"),
    "split-even": (13, 7, IMAGE, "", "z, y = Split<axis = 3>(x)"),
    "split-uneven": (18, 7, "float[7] x", "", "a, b, y = Split<num_outputs = 3>(x)"),
    "shape": (15, 7, "float[N,M,3] x", "", "s = Shape<start = 1>(x) y = Cast<to = 1>(s)"),
    "batch-normalization": (
        7,
        7,
        IMAGE,
        "float[4] s = {1, 2, 3, 4}",
        "y = BatchNormalization<spatial = 1>(x, s, s, s, s)",
    ),
    "roi-align": (10, 10, IMAGE, "float[1,4] r = {0, 1, 3, 3}, int64[1] b = {1}", "y = RoiAlign(x, r, b)"),
    "grid-sample": (16, 16, f"{IMAGE}, float[2,3,3,2] g", "", 'y = GridSample<mode = "bicubic">(x, g)'),
    "dft": (17, 17, "float[2,4,8,1] x", "", "y = DFT(x)"),
    "layer-normalization": (17, 7, f"{IMAGE}, float[6] s", "", "y = LayerNormalization(x, s, s)"),
    "group-normalization": (21, 13, f"{IMAGE}, float[4] s", "", "y = GroupNormalization<num_groups = 2>(x, s, s)"),
    "gelu": (20, 7, IMAGE, "", 'y = Gelu<approximate = "tanh">(x)'),
    "hard-swish": (14, 7, IMAGE, "", "y = HardSwish(x)"),
    "attention": (23, 14, "float[2,4,3,6] q, float[2,2,5,6] k", "", "y = Attention(q, k, k)"),
    "in-a-branch": (
        11,
        7,
        f"{IMAGE}, bool c",
        "",
        "y = If<then_branch = a () => (float[?,?,?,?] t) { t = Softmax(x) }, "
        "else_branch = b () => (float[?,?,?,?] e) { e = Softmax<axis = 2>(x) }>(c)",
    ),
}


def model_of(opset, inputs, constants, nodes):
    """The result is flattened, so that one declared output fits every case."""
    constants = ", ".join(filter(None, [constants, "int64[1] all = {-1}"]))
    return parse(f"g ({inputs}) => (float[?] flat) <{constants}> {{ {nodes} flat = Reshape(y, all) }}", opset)


@pytest.mark.parametrize("name", RESPELT)
def test_conversion_up_and_back_down_keeps_the_results(name):
    opset, oldest, *text = RESPELT[name]
    original = converted = model_of(opset, *text)
    for target in (21, oldest):
        converted = slim(converted, "--opset", target)
        assert converted.opset_import[0].version == target
        assert_same(original, converted)


@pytest.mark.parametrize(
    ("opset", "target", "inputs", "node", "reason"),
    [
        (13, 12, f"{IMAGE}, int64[1] a", "Unsqueeze(x, a)", "'axes' is computed at run time"),
        (14, 13, IMAGE, "Trilu(x)", "came with opset 14"),
        (10, 9, IMAGE, "MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(x)", "'ceil_mode'"),
        (10, 9, IMAGE, "TopK(x, none)", "takes no elements"),
        (13, 11, f"{IMAGE}, int64 n", "Pow(x, n)", "cannot be tensor(int64)"),
    ],
)
def test_a_node_that_cannot_be_converted_is_named(tmp_path, opset, target, inputs, node, reason):
    outputs = "y, places" if node.startswith("TopK") else "y"
    source = save(model_of(opset, inputs, "int64[1] none = {0}", f"[culprit] {outputs} = {node}"), tmp_path / "in.onnx")
    message = error_of(source, tmp_path / "out.onnx", "--opset", target)
    assert "'culprit'" in message
    assert reason in message
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("target", [21, 22])
def test_a_conv_that_would_run_slower_gets_a_warning(tmp_path, target):
    source = save(model_of(17, f"{IMAGE}, float[1,4,1,1] w", "", "y = Conv(x, w)"), tmp_path / "in.onnx")
    assert ("may run faster with --opset 21" in run(source, "--opset", target).stderr) == (target == 22)


def test_the_ir_version_follows_the_opset():
    newer = slim(model_of(11, IMAGE, "", "y = Relu(x)"), "--opset", 23)
    assert newer.ir_version == 11
    assert slim(newer, "--opset", 13).ir_version == 7


def test_the_summary_names_an_opset_that_would_fuse_more(tmp_path):
    written_out = slim(model_of(20, IMAGE, "", "y = Gelu(x)"), "--opset", 13)
    source = save(written_out, tmp_path / "in.onnx")
    assert "--opset 20" in str(report_of(source))
    assert op_counts(slim(source, "--opset", 20))["Gelu"] == 1


@pytest.mark.parametrize("keepdims", [0, 1])
def test_expanded_log_sum_exp_keeps_infinities(keepdims):
    original = model_of(17, "float[3,2] x", "", f"y = ReduceLogSumExp<axes = [1], keepdims = {keepdims}>(x)")
    expanded = slim(original, "--expand-ops", "ReduceLogSumExp")
    assert "ReduceLogSumExp" not in op_counts(expanded)
    rows = np.array([[-np.inf, -np.inf], [-np.inf, 1], [500, 501]], np.float32)
    assert_same(original, expanded, {"x": rows}, random_feed(original))


def test_a_scan_declares_the_rank_that_an_old_opset_cannot_infer():
    model = parse(
        """g (float[N,A,B] x) => (float[?,?,?] y) {
            y = Scan(x) <num_scan_inputs = 1, body = b (float[?,?] row) => (out) {
                flipped = Transpose(row)
                sizes = Shape(flipped)
                out = Reshape(row, sizes)
            }>
        }""",
        14,
    )
    converted = slim(model, "--opset", 10)
    body = next(attribute.g for attribute in converted.graph.node[0].attribute if attribute.name == "body")
    assert len(body.output[0].type.tensor_type.shape.dim) == 2
    assert_same(model, converted)
