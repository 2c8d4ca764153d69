"""--model-check and its flags. tests/unit/command_test.cpp has it catch a wrong pattern."""

import numpy as np
import pytest

from support import BINARY, ROOT, error_of, report_of, run, save

TAGGER, UPSCALER = ROOT / "models/tagger.onnx", ROOT / "models/upscaler.onnx"
LOOKUP = "g (int64[N] ids) => (float[N] y) <float[3] table = {1, 2, 3}> { y = Gather(table, ids) }"


def check_of(model, *flags):
    check = report_of(model, "--model-check", *flags)["check"]
    assert check["passed"]
    return check


def test_the_samples_pass_unaided_at_several_sizes(sample):
    check = check_of(sample)
    assert len(set(check["runs"])) == 3
    assert all(output["largest_error"] < 1e-4 for output in check["outputs"])
    assert "Model check passed in 3 runs" in run(sample, "--model-check").stdout


@pytest.mark.parametrize(
    "text",
    [
        LOOKUP,
        "g (float[A] a, float[B] b, float[C] c) => (float[C] y) { j = Concat<axis=0>(a, b) y = MatMul(j, c) }",
        "g (float[1, L] x) => (float[?, 32] y) <int64[2] s = {-1, 32}> { y = Reshape(x, s) }",
        "g (float[1, 1, H, W] x) => (float[1, 1, ?, ?] y) { y = MaxPool<kernel_shape=[200, 200]>(x) }",
        """g (float[A] a, float[T] mask, float[B] b) => (float[?] y) <int64 zero = {0}, int64 one = {1}> {
            j = Concat<axis=0>(a, b) n = Size(j) r = Range(zero, n, one) y = Gather(mask, r)
        }""",
        "g (string[N] x) => (string[N] y) { y = Identity(x) }",
        "g (seq(float[2]) x) => (float[?] y) { y = ConcatFromSequence<axis=0>(x) }",
    ],
    ids=["table", "sum", "multiple", "window", "mask", "strings", "sequence"],
)
def test_it_finds_inputs_that_the_model_accepts(text, tmp_path):
    assert len(check_of(save(text, tmp_path / "m"))["runs"]) == 3


def test_random_outputs_are_compared_by_shape_and_type(tmp_path):
    text = "g (float[N] x) => (float[N] y, float[N] z) { r = RandomNormalLike(x) y = Add(x, r) z = Sin(x) }"
    assert [output["random"] for output in check_of(save(text, tmp_path / "m"))["outputs"]] == [True, False]


def test_a_random_shape_is_no_mismatch(tmp_path):
    text = """g (float[99] x) => (int64[1, ?] y, int64[2] n, int64[1] fixed) <float zero = {0}> {
        r = RandomNormalLike(x)
        positive = Greater(r, zero)
        y = NonZero(positive)
        n = Shape(y)
        fixed = Shape(r)
    }"""
    assert [output["random"] for output in check_of(save(text, tmp_path / "m"))["outputs"]] == [True, True, False]


def test_shapes_can_be_given():
    assert check_of(TAGGER, "--model-check-inputs", "length:33")["runs"] == ["batch=2", "batch=1", "batch=3"]
    assert "does not run on the inputs" in error_of(TAGGER, "--model-check", "--model-check-inputs", "frames:1,5,21")
    assert "did you mean 'frames'" in error_of(TAGGER, "--model-check", "--model-check-inputs", "frame:1,5,20")
    assert "needs --model-check" in run(TAGGER, "--model-check-inputs", "length:33").stderr


@pytest.mark.parametrize("dtype", ["<i8", ">i8", "<i4", "u1", "<f8"])
def test_values_can_be_given(dtype, tmp_path):
    model, ids = save(LOOKUP, tmp_path / "m"), tmp_path / "ids.npy"
    np.save(ids, np.array([2, 0], dtype))
    assert len(check_of(model, "--model-check-inputs", f"ids:{ids}")["runs"]) == 1
    np.save(ids, np.array([3], dtype))
    assert "idx=3 " in error_of(model, "--model-check", "--model-check-inputs", f"ids:{ids}")


def test_values_in_fortran_order(tmp_path):
    text = "g (int64[2, 2] x) => (float[2] y) <float[1] t = {1}, int64 z = {0}> { r = Gather(x, z) y = Gather(t, r) }"
    np.save(tmp_path / "x.npy", np.asfortranarray([[0, 0], [9, 9]]))
    check_of(save(text, tmp_path / "m"), "--model-check-inputs", tmp_path / "x.npy")


def test_bad_value_files(tmp_path):
    model, ids = save(LOOKUP, tmp_path / "m"), tmp_path / "ids.npy"
    command = [model, "--model-check", "--model-check-inputs", f"ids:{ids}"]
    assert "ids.npy" in error_of(*command)
    np.save(ids, np.array([0.5]))
    assert "cannot hold" in error_of(*command)
    ids.write_bytes(ids.read_bytes()[:-1])
    assert "ids.npy" in error_of(*command)


@pytest.mark.parametrize("loose", ["--rtol", "--atol"])
def test_a_mismatch_writes_nothing_and_names_the_rewrite(loose, tmp_path):
    # Folding weights changes the rounding, which no tolerance at all does not allow.
    command = [UPSCALER, tmp_path / "out.onnx", "--model-check", "--rtol", 0, "--atol", 0]
    report = report_of(*command, status=1)
    assert report["faulty_rewrite"] in report["rewrites"]
    assert f"the rewrite at fault is {report['faulty_rewrite']}" in error_of(*command)
    assert not list(tmp_path.iterdir())
    run(*command, loose, 10)


def test_custom_operators(tmp_path):
    header = '<ir_version: 8, opset_import: ["" : 17, "example" : 1]>'
    model = save(header + "g (float[N] x) => (float[N] y) { a = Identity(x) y = example.Twice(a) }", tmp_path / "m")
    assert "the original model does not run" in error_of(model, tmp_path / "out.onnx", "--model-check")
    assert not (tmp_path / "out.onnx").exists()
    assert "missing.so" in error_of(model, "--model-check", "--custom-ops", tmp_path / "missing.so")
    check_of(model, "--custom-ops", BINARY.with_name("libcustom-op.so"))
    run(model, "--model-check", "--custom-ops", "libcustom-op.so", cwd=BINARY.parent)
