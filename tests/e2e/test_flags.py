"""The command line: usage, tables, and the flags that steer slimming."""

import os
import pty
import re
import subprocess

import numpy as np
import onnx
import pytest

from equivalence import assert_same, op_counts
from support import BINARY, ROOT, error_of, parse, report_of, run, save, slim

DECODER, UPSCALER = ROOT / "models/decoder.onnx", ROOT / "models/upscaler.onnx"
TRANSPOSES = """g (float[2, 3] x) => (float[2, 3] y) {
    [first] a = Transpose(x)
    [second] b = Transpose(a)
    [last] y = Relu(b)
}"""


@pytest.fixture
def model(tmp_path):
    return save(TRANSPOSES, tmp_path / "model.onnx")


def usage_error(*arguments):
    result = run(*arguments, status=2)
    assert not result.stdout
    (line,) = result.stderr.splitlines()
    return line


def on_terminal(*arguments, **environment):
    reader, writer = pty.openpty()
    subprocess.run([BINARY, *arguments], stdout=writer, env=environment, check=True)
    return os.read(reader, 1 << 16).decode()


def test_version_and_help():
    assert re.fullmatch(r"\d+\.\d+\.\d+\n", run("-v").stdout)
    assert run("--version").stdout == run("-v").stdout
    assert "Usage: onnxslim-cpp IN [OUT]" in run("--help").stdout


def test_every_flag_is_in_the_reference():
    reference = (ROOT / "docs/cli.md").read_text()
    assert [flag for flag in re.findall(r"--[a-z-]+", run("--help").stdout) if flag not in reference] == []


def test_the_page_of_patterns_is_current():
    page = (ROOT / "docs/patterns.md").read_text()
    assert run("--list-patterns", "markdown").stdout == page, "scripts/slim --list-patterns markdown > docs/patterns.md"
    assert re.search(r"^TransposeTranspose +\S", run("--list-patterns").stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a model"),
        ("a b c", "'c' is one path too many"),
        ("a --modelcheck", "did you mean '--model-check'"),
        ("a --skip x", "ambiguous"),
        ("a --dtype int8", "neither fp16 nor fp32"),
        ("a --keep-io-types", "requires --dtype"),
        ("a --dump-to-disk", "requires --inspect"),
        ("a --verbose --quiet", "excludes"),
        ("a --opset 99", "--opset"),
        ("a --jobs 0", "--jobs"),
        ("a --rtol -1", "not negative"),
        ("a --atol nan", "not negative"),
        ("a --size-threshold 1,5M", "is not a size"),
        ("a --input-shapes", "--input-shapes"),
        ("a --input-shapes x:1,,3", "a size is missing"),
        ("a --input-shapes x:1.5", "'1.5' in '1.5' is not a size"),
        ("a --input-shapes x:1 x:2", "two shapes"),
        ("a --skip-fusion-patterns FusionConvBM", "did you mean 'FusionConvBN'"),
        ("a --skip-optimizations constant_fold", "did you mean 'constant_folding'"),
        ("a --keep-ops Trnspose", "did you mean 'Transpose'"),
        ("a --forbid-ops Shpe", "did you mean 'Shape'"),
        ("a --fuse-ops Relu", "no pattern fuses 'Relu'"),
        ("a --expand-ops Gelo", "did you mean 'Gelu'"),
        ("a --expand-ops Conv", "no definition"),
        ("--list-patterns pdf", "--list-patterns"),
        ("a --json b.onnx", "has the name of a model"),
        ("a --json - --markdown -", "given twice"),
    ],
)
def test_wrong_usage(arguments, message):
    assert message in usage_error(*arguments.split())


def test_the_table_shows_before_and_after(model, tmp_path):
    result = run(model, tmp_path / "out.onnx")
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert {"Transpose 2 0 -2", "Relu 1 1", "Nodes 3 1 -67%", "Input x float[2, 3] float[2, 3]"} <= set(rows)
    assert any(row.startswith("Size ") and f" {(tmp_path / 'out.onnx').stat().st_size} B" in row for row in rows)
    assert not result.stderr


def test_a_dry_run_writes_nothing_and_knows_the_size(model, tmp_path):
    predicted = report_of(model)["after"]["bytes"]
    assert list(tmp_path.iterdir()) == [model]
    run(model, model)
    assert model.stat().st_size == predicted
    assert op_counts(model) == {"Relu": 1}


def test_flags_go_anywhere_and_may_be_abbreviated(model, tmp_path):
    for arguments in (
        ["--keep-ops", "Transpose", "Relu", "IN", "OUT"],
        ["IN", "--keep_ops=Transpose", "--no-shape", "OUT"],
        ["--keep-o", "Transpose", "--", "IN", "OUT"],
    ):
        run(*({"IN": model, "OUT": tmp_path / "out.onnx"}.get(word, word) for word in arguments))
        assert op_counts(tmp_path / "out.onnx")["Transpose"] == 2
        (tmp_path / "out.onnx").unlink()


def test_quiet_and_verbose(model):
    quiet = run(model, "--quiet")
    assert quiet.stdout + quiet.stderr == ""
    assert "missing.onnx" in error_of("missing.onnx", "--quiet")
    verbose = run(model, "--verbose").stdout
    assert re.search(r"^Rewrite +Times +Nodes removed\n-+\n\w+ +1 +2$", verbose, re.MULTILINE)
    assert re.search(r"^reading +[\d.]+ m?s$", verbose, re.MULTILINE)


def test_colour_only_on_a_terminal(model):
    assert "\033[32m" in on_terminal(model)
    assert "\033" not in on_terminal(model, NO_COLOR="1") + run(model).stdout


def test_tables_fit_the_terminal():
    lines = run(DECODER, "--verbose", "--explain", "Softmax", env={"COLUMNS": "50"}).stdout.splitlines()
    assert max(len(line) for line in lines if not line.endswith(".")) == 50


def test_a_model_on_standard_output_comes_without_the_table(model):
    written = subprocess.run([BINARY, model, "/dev/stdout"], capture_output=True, check=True).stdout
    assert op_counts(onnx.load_from_string(written)) == {"Relu": 1}


def test_a_full_standard_output_is_a_failure(model):
    with open("/dev/full", "w") as full:
        assert subprocess.run([BINARY, model, "--json", "-"], stdout=full, stderr=subprocess.PIPE).returncode == 1


@pytest.mark.parametrize(
    "flags",
    [
        ["--keep-nodes", "first"],
        ["--keep-nodes", "first,", "second"],
        ["--keep-nodes", "[a, b]"],
        ["--keep-ops", "transpose"],
        ["--skip-optimizations", "graph_fusion"],
        ["--skip-fusion-patterns", "EliminationTranspose"],
    ],
)
def test_nodes_can_be_spared(model, flags):
    assert op_counts(slim(model, *flags))["Transpose"] == 2


def test_a_misspelt_node_gets_the_nearest(model):
    assert "did you mean 'first'" in error_of(model, "--keep-nodes", "frist")
    assert "did you mean 'last'" in error_of(model, "--explain", "lats")


CONV = "<float[2, 2, 1, 1] w = {1, 2, 3, 4}, float[2] s = {1, 2}, float[2, 1, 1] c = {3, 4}>"
IMAGE = "g (float[1, 2, 4, 4] x) => (float[1, 2, H, W] y)"
MATRIX = "g (float[2, 2] x) => (float[2, 2] y) <float[2, 2] w = {1, 2, 3, 4}, float[2] b = {5, 6}>"
VECTOR = "g (float[6] x) => (float[?] y)"
SKIPPABLE = {
    "constant_folding": ("Sin", MATRIX + "{ s = Sin(b) y = Mul(x, s) }"),
    "dead_node_elimination": ("Sin", VECTOR + "{ s = Sin(x) y = Cos(x) }"),
    "subexpression_elimination": ("Sin", VECTOR + "{ a = Sin(x) b = Sin(x) y = Add(a, b) }"),
    "EliminationConcat": ("Concat", VECTOR + "{ a = Concat<axis=0>(x, x) y = Concat<axis=0>(a, x) }"),
    "EliminationReshape": (
        "Reshape",
        "g (float[6] x) => (float[3, 2] y) <int64[2] s = {2, 3}, int64[2] t = {3, 2}>"
        "{ a = Reshape(x, s) y = Reshape(a, t) }",
    ),
    "EliminationReshapeAs": (
        "Shape",
        "g (float[N, 6] x) => (float[N, 6] y) { s = Shape(x) a = Sin(x) y = Reshape(a, s) }",
    ),
    "EliminationSlice": (
        "Slice",
        VECTOR + "<int64[1] s = {1}, int64[1] e = {5}> { a = Slice(x, s, e) y = Slice(a, s, e) }",
    ),
    "EliminationTranspose": ("Transpose", TRANSPOSES),
    "EliminationTransposeAsReshape": ("Transpose", "g (float[1, 6] x) => (float[6, 1] y) { y = Transpose(x) }"),
    "EliminationTransposeViewTranspose": (
        "Transpose",
        "g (float[2, 3, 4] x) => (float[6, 4] y) <int64[2] s = {4, 6}>"
        "{ a = Transpose<perm=[2, 0, 1]>(x) b = Reshape(a, s) y = Transpose(b) }",
    ),
    "EliminationUnsqueeze": (
        "Unsqueeze",
        "g (float[6] x) => (float[1, 1, 6] y) <int64[1] z = {0}> { a = Unsqueeze(x, z) y = Unsqueeze(a, z) }",
    ),
    "FusionConcatReshape": (
        "Concat",
        "g (float[N, 6] x) => (float[N, 2, 3] y) <int64[2] r = {2, 3}>"
        "{ n = Shape<end=1>(x) s = Concat<axis=0>(n, r) y = Reshape(x, s) }",
    ),
    **{
        f"Fusion{conv}{name}": (op, f"{IMAGE} {CONV} {{ a = {conv}(x, w) y = {op}(a, {operands}) }}")
        for conv in ("Conv", "ConvTranspose")
        for name, op, operands in [("Add", "Add", "c"), ("Mul", "Mul", "c"), ("BN", "BatchNormalization", "s,s,s,s")]
    },
    "FusionGemm": ("MatMul", MATRIX + "{ a = MatMul(x, w) y = Add(a, b) }"),
    "FusionGemmAdd": ("Add", MATRIX + "{ a = Gemm(x, w, b) y = Add(a, b) }"),
    "FusionGemmMul": ("Mul", MATRIX + "{ a = Gemm(x, w, b) y = Mul(a, b) }"),
    "FusionPadConv": (
        "Pad",
        IMAGE + "<float[2, 2, 1, 1] w = {1, 2, 3, 4}, int64[8] p = {0, 0, 1, 1, 0, 0, 1, 1}>"
        "{ a = Pad(x, p) y = Conv(a, w) }",
    ),
    "FusionReduce": (
        "Unsqueeze",
        "g (float[2, 3] x) => (float[2, 1] y) <int64[1] k = {1}>"
        "{ a = ReduceSum<keepdims=0>(x, k) y = Unsqueeze(a, k) }",
    ),
}


@pytest.mark.parametrize("name", SKIPPABLE)
def test_each_of_onnxslims_names_skips_its_rewrite(name):
    op, text = SKIPPABLE[name]
    original = parse(text)
    skipped = slim(original, "--skip-optimizations" if name.islower() else "--skip-fusion-patterns", name)
    assert op_counts(slim(original))[op] < op_counts(skipped)[op] == op_counts(original)[op]
    assert_same(original, skipped)


def test_weight_tying_can_be_skipped():
    original = parse("g (float[9, 9] x) => (float[9, 9] y) { a = MatMul(x, v) b = Sin(a) y = MatMul(b, w) }")
    weights = np.arange(81, dtype=np.float32).reshape(9, 9)
    original.graph.initializer.extend(onnx.numpy_helper.from_array(weights, name) for name in "vw")
    assert len(slim(original).graph.initializer) == 1
    assert len(slim(original, "--skip-optimizations", "weight_tying").graph.initializer) == 2


@pytest.mark.parametrize(
    ("size", "folds"),
    [(None, False), ("399999", False), ("400000", True), ("400,000", True), ("0.4 MB", True), ("390KiB", False),
     ("4e5", True), ("none", True)],
)  # fmt: skip
def test_size_threshold(size, folds):
    original = parse("""g (float[1] x) => (float[100000] y) <float a = {0}, float b = {100000}, float c = {1}> {
        r = Range(a, b, c)
        y = Pow(r, x)
    }""")
    assert ("Range" not in op_counts(slim(original, *(["--size-threshold", size] if size else [])))) == folds


def test_initializers_are_frozen_only_on_request(tmp_path):
    model = save("g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { s = Sin(w) y = Mul(x, s) }", tmp_path / "m")
    assert "1 initializer that a caller may override. --freeze-initializers" in run(model).stdout
    assert [value.name for value in slim(model).graph.input] == ["x", "w"]
    frozen = slim(model, "--freeze-initializers", "--model-check")
    assert ([value.name for value in frozen.graph.input], op_counts(frozen)) == (["x"], {"Mul": 1})


def test_dim_names_can_be_distrusted():
    original = parse("""g (float[N] a, float[N] b) => (float[N] y, float[N] z) {
        y = Add(a, b)
        s = Shape(y)
        c = Sin(a)
        z = Expand(c, s)
    }""")
    assert "Expand" not in op_counts(slim(original))
    distrusted = slim(original, "--distrust-dim-names")
    assert_same(original, distrusted, {"a": np.ones(1, np.float32), "b": np.ones(3, np.float32)})


def test_shape_inference_can_be_switched_off():
    original = parse("g (float[2, 3] x) => (int64[2] y) { y = Shape(x) }")
    assert "Shape" not in op_counts(slim(original))
    assert op_counts(slim(original, "--no-shape-infer")) == {"Shape": 1}


def test_opset_and_the_operators_it_brings():
    assert re.search(r"--opset \d+ would fuse .*Gelu", run(UPSCALER).stdout)
    fused = slim(UPSCALER, "--opset", 20)
    assert (fused.opset_import[0].version, op_counts(fused)["Gelu"]) == (20, 1)
    assert "Gelu" not in op_counts(slim(fused, "--expand-ops", "gelu"))


def test_external_data_on_request(tmp_path):
    run(DECODER, tmp_path / "out.onnx", "--save-as-external-data")
    assert (tmp_path / "out.onnx.data").stat().st_size > (tmp_path / "out.onnx").stat().st_size
    assert_same(DECODER, tmp_path / "out.onnx")
    (tmp_path / "other.onnx.data").mkdir()
    assert "other.onnx.data" in error_of(DECODER, tmp_path / "other.onnx", "--save-as-external-data")


def test_explain_gives_shapes_and_each_patterns_reason(tmp_path):
    model = save(
        "g (float[N, 3] x) => (float[3, N] y) { [copy] a = Identity(x) [flip] y = Transpose(a) }", tmp_path / "m"
    )
    for name in ("flip", "y", "Transpose", "transpose"):
        (explanation,) = report_of(model, "--explain", name)["explanations"]
        assert explanation["node"] == "Transpose node 'flip'"
        assert explanation["outputs"] == [{"name": "y", "type": "float[3, N]"}]
        assert "TransposeTranspose" in [reason["pattern"] for reason in explanation["reasons"]]
    assert "No node 'copy' is left." in run(model, "--explain", "copy").stdout
    assert "protected by --keep-nodes" in run(model, "--explain", "copy", "--keep-nodes", "copy").stdout


def test_fail_if_reducible(sample, tmp_path):
    out = tmp_path / "out.onnx"
    assert "slimming would take it from" in error_of(sample, out, "--fail-if-reducible")
    assert not out.exists()
    run(sample, out)
    run(out, "--fail-if-reducible")
    assert sample.name in error_of(out, sample, out, "--fail-if-reducible")


def test_unused_weights_are_reducible(tmp_path):
    original = parse("g (float[2] x) => (float[2] y) { y = Sin(x) }")
    original.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(100_000, np.float32), "unused"))
    assert "from 400." in error_of(save(original, tmp_path / "m"), "--fail-if-reducible")


def test_forbid_ops(model, tmp_path):
    run(model, "--forbid-ops", "Transpose", "Shape")
    assert error_of(model, tmp_path / "out.onnx", "--forbid-ops", "shape,relu").endswith("remain: 1 Relu")
    assert not (tmp_path / "out.onnx").exists()
    assert error_of(model, "--inspect", "--forbid-ops", "Transpose").endswith("remain: 2 Transpose")


def test_a_forbidden_operator_may_have_a_domain(tmp_path):
    header = '<ir_version: 9, opset_import: ["" : 20, "com.microsoft" : 1]> g (float[2] x) => (float[2] y)'
    standard = save(header + "{ y = Gelu(x) }", tmp_path / "a")
    vendors = save(header + "{ y = com.microsoft.Gelu(x) }", tmp_path / "b")
    run(standard, "--forbid-ops", "com.microsoft.Gelu")
    for name in ("com.microsoft.Gelu", "com.microsoft::Gelu", "\ufeffGelu"):
        assert error_of(vendors, "--forbid-ops", name).endswith("1 com.microsoft.Gelu")
