"""The flags that change a model's interface, and --inspect."""

import csv

import numpy as np
import onnx
import pytest

from equivalence import assert_close, assert_same, op_counts, random_feed, session
from support import ROOT, error_of, parse, report_of, run, save, slim

DECODER, TAGGER, UPSCALER = (ROOT / f"models/{name}.onnx" for name in ("decoder", "tagger", "upscaler"))
CHAIN = """g (float[N, 4] x, float[N, 4] other) => (float[N, 4] y) {
    [sine] "a:0" = Sin(x)
    b = Add("a:0", other)
    y = Cos(b)
}"""


@pytest.fixture
def chain(tmp_path):
    return save(CHAIN, tmp_path / "chain.onnx")


def ports(values):
    return [onnx.helper.printable_value_info(value) for value in values]


@pytest.mark.parametrize(
    "words",
    [
        ["image:1,8,6,3"],
        ["image:1,", "8,", "6,", "3"],
        ["image: [1, 8, 6, 3]"],
        ["image:(1,8,6,3)"],
        ["image:1x8x6x3"],
        ["image:1\u00d78\u00d76\u00d73\r"],
        ["image=1,8,6,3"],
        ["[1,8,6,3]"],
        ["batch:1", "height:8", "width:6"],
        ["batch:1,height:8 width:6"],
    ],
)
def test_input_shapes_as_people_type_them(words):
    fixed = slim(UPSCALER, "--input-shapes", *words)
    assert ports([*fixed.graph.input, *fixed.graph.output]) == ["%image[FLOAT, 1x8x6x3]", "%upscaled[FLOAT, 1x16x12x3]"]


def test_a_dim_is_fixed_in_every_input_and_output():
    fixed = slim(DECODER, "--input-shapes", "batch:4", "length:1", "past:6", "--model-check")
    assert ports(fixed.graph.output)[:2] == ["%logits[FLOAT, 4x1x64]", "%present_keys_0[FLOAT, 4x4x7x12]"]
    assert "Shape" not in op_counts(fixed)
    assert_same(DECODER, fixed, random_feed(fixed))


def test_a_fixed_dim_can_change_or_become_dynamic():
    original = parse("g (float[1, 2, 3] x) => (float[1, 6] y) <int64[2] s = {-1, 6}> { y = Reshape(x, s) }")
    assert ports(slim(original, "--input-shapes", "x:5,2,3").graph.output) == ["%y[FLOAT, 5x6]"]
    assert ports(slim(original, "--input-shapes", "x:n,2,3").graph.output) == ["%y[FLOAT, nx6]"]


@pytest.mark.parametrize(("target", "shape"), [("1, 6", "2,2,3"), ("1, -1", "2,2,3"), ("1, -1", "n,2,3")])
def test_a_reshape_that_relies_on_a_fixed_dim_is_named(target, shape, tmp_path):
    text = f"g (float[1, 2, 3] x) => (float[1, 6] y) <int64[2] s = {{{target}}}> {{ [flat] y = Reshape(x, s) }}"
    assert "Reshape node 'flat'" in error_of(save(text, tmp_path / "m"), "--input-shapes", f"x:{shape}")


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("frames:1,7,21", "does not fit these input shapes: Conv node '/front/front.0/Conv'"),
        ("frames:7,20", "it has 3 dims, not 2"),
        ("frame:1,7,20", "did you mean 'frames'"),
        ("bacth:1", "did you mean 'batch'"),
        ("batch:1,2", "takes one size"),
    ],
)
def test_impossible_input_shapes(shape, message, tmp_path):
    assert message in error_of(TAGGER, tmp_path / "out.onnx", "--input-shapes", shape)
    assert not list(tmp_path.iterdir())


def test_outputs_cut_the_end(chain):
    cut = slim(chain, "--outputs", "a:0", "--model-check")
    assert ports([*cut.graph.input, *cut.graph.output]) == ["%x[FLOAT, Nx4]", "%a:0[FLOAT, Nx4]"]
    feed = random_feed(cut)
    assert_close(session(cut).run(None, feed), [np.sin(feed["x"])])


def test_inputs_cut_the_start(chain):
    cut = slim(chain, "--inputs", "b", "--input-shapes", "b:3,4")
    assert (ports(cut.graph.input), op_counts(cut)) == (["%b[FLOAT, 3x4]"], {"Cos": 1})


@pytest.mark.parametrize("words", [["a:0:fp16", "y:int32"], ["a:0:FP16,y:int32"], ["a:0:float16", "y:", "int32"]])
def test_cuts_take_a_type(chain, words):
    cut = slim(chain, "--outputs", *words, "--inputs", "x:fp16", "other:bool")
    assert ports(cut.graph.input) == ["%x[FLOAT16, Nx4]", "%other[BOOL, Nx4]"]
    assert ports(cut.graph.output) == ["%a:0[FLOAT16, Nx4]", "%y[INT32, Nx4]"]
    onnx.checker.check_model(cut, full_check=True)
    feed = random_feed(cut)
    assert_close(session(cut).run(["a:0"], feed), [np.sin(feed["x"])])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--outputs othre", "did you mean 'other'"),
        ("--outputs sine", "is a node; its output is 'a:0'"),
        ("--outputs b:fp17", "'fp17' in 'b:fp17' is not a type"),
        ("--inputs a:0", "still needs input 'other'"),
    ],
)
def test_impossible_cuts(chain, flags, message):
    assert message in error_of(chain, *flags.split())


@pytest.mark.parametrize("spelling", ["fp16", "FP16", "float16"])
def test_dtype_converts_the_interface_and_back(spelling):
    half = slim(TAGGER, "--dtype", spelling, "--model-check")
    assert ports(half.graph.input) == ["%frames[FLOAT16, batchxlengthx20]"]
    assert ports(slim(half, "--dtype", "fp32", "--model-check").graph.output) == ["%labels[FLOAT, batchxlengthx10]"]


def test_dtype_can_leave_the_interface():
    half = slim(UPSCALER, "--dtype", "fp16", "--keep-io-types")
    assert half.ByteSize() < slim(UPSCALER).ByteSize()
    assert_same(UPSCALER, half, tolerance=2e-2)


def test_inspect_counts_parameters_and_work(tmp_path):
    model = parse("g (float[N, 3, 8, 8] x) => (float[N, 5] y) { c = Conv(x, k) f = Flatten(c) y = MatMul(f, w) }")
    for name, shape in {"k": (4, 3, 3, 3), "w": (144, 5)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, np.float32), name))
    path = save(model, tmp_path / "m.onnx")
    report = report_of(path, "--inspect")
    assert report["after"] is report["before"]["multiply_accumulates"] is None
    assert (report["before"]["parameters"], report["before"]["bytes"]) == (108 + 720, path.stat().st_size)
    fixed = report_of(path, "--inspect", "--input-shapes", "N:2")
    assert fixed["before"]["multiply_accumulates"] == 2 * (144 * 27 + 720)


def test_inspect_puts_models_side_by_side(tmp_path):
    rows = [line.split() for line in run("--inspect", TAGGER, UPSCALER).stdout.splitlines()]
    assert rows[0] == [str(TAGGER), str(UPSCALER)]
    assert ["Conv", "1", "3"] in rows
    assert ["Opset", "17", "18"] in rows
    assert "missing.onnx" in error_of("--inspect", TAGGER, tmp_path / "missing.onnx")


def test_dump_to_disk(tmp_path):
    model = save("g (float[N, 4] x) => (float[N, 2] a) { [halve] a, b = Split<axis=1>(x) }", tmp_path / "m.onnx")
    for _ in range(2):
        run(model, "--inspect", "--dump-to-disk", cwd=tmp_path)
    dump = tmp_path / "m.onnx_model_info.csv"
    assert list(csv.reader(dump.read_text().splitlines())) == [
        ["NodeName", "OpType", "OutputDtype", "OutputShape"],
        ["halve", "Split", "float32", "('N', 2)"],
        ["", "", "float32", "('N', 2)"],
    ]
    dump.unlink()
    dump.mkdir()
    assert dump.name in error_of(model, "--inspect", "--dump-to-disk", cwd=tmp_path)
