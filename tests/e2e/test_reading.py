"""The corners of the file format, and files that are not what they should be."""

import gzip
import io
import pickle
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import unusual_models
from equivalence import all_nodes, assert_close, assert_same, op_counts, session
from files import names_in, weighted
from support import BINARY, error_of, parse, run, save, slim


def assert_unchanged(model):
    slimmed = slim(model)
    del slimmed.graph.value_info[:]
    for node in all_nodes([*model.graph.node, *slimmed.graph.node]):
        node.domain = node.domain or ""  # An empty one equals none.
    assert slimmed == model


@pytest.mark.parametrize("make", unusual_models.ALL)
def test_unusual_model_is_the_same_and_stable(make):
    model = make()
    slimmed = slim(model)
    assert_same(model, slimmed)
    assert slimmed.ir_version == model.ir_version
    assert slim(slimmed) == slimmed


def test_weights_as_varints_do_not_grow():
    model = unusual_models.weights_as_varints()
    assert slim(model).ByteSize() < model.ByteSize() + 200


def test_functions_are_inlined_unless_kept():
    model = unusual_models.nested_functions()
    assert not slim(model).functions
    kept = slim(model, "--keep-ops", "Outer")
    assert [function.name for function in kept.functions] == ["Outer", "Inner"]
    assert_same(model, kept)


def test_kept_function_goes_with_its_last_call():
    model = parse("""<ir_version: 8, opset_import: ["" : 13, "local" : 1]>
        g (float[2] x) => (float[2] y) <bool never = {0}> {
            y = If(never) <then_branch = t () => (float[2] u) { u = local.F(x) },
                           else_branch = e () => (float[2] v) { v = Sin(x) }>
        }
        <domain: "local", opset_import: ["" : 11]> F (a) => (b) { b = Softmax(a) }""")
    assert not slim(model).functions


def test_output_that_is_listed_twice():
    model = parse("g (float[2] x) => (float[2] y, float[2] y) { y = Identity(x) }")
    assert_unchanged(model)


@pytest.mark.parametrize(("operator", "inlined"), [("Sin", True), ("Softmax", False)])
def test_function_of_another_opset_is_inlined_only_if_it_means_the_same(operator, inlined):
    slimmed = slim(
        parse(f"""<ir_version: 8, opset_import: ["" : 13, "local" : 1]>
        g (float[2,3,4] x) => (float[2,3,4] y) {{ y = local.F(x) }}
        <domain: "local", opset_import: ["" : 11]> F (a) => (b) {{ b = {operator}(a) }}""")
    )
    assert op_counts(slimmed) == {operator if inlined else "F": 1}


def test_unmodelled_fields_pass_through():
    model = weighted()
    graph = model.graph
    graph.node[0].name = "power"
    graph.input[0].type.denotation = "TENSOR"
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_FEATURE"
    for message in (model, graph, graph.node[0], graph.input[0], graph.output[0], graph.initializer[0]):
        message.doc_string = "notes"
        message.metadata_props.add(key="key", value="value")
        message.MergeFromString(b"\xa2\x06\x03new")  # Field 100, of a future version.
    assert_unchanged(model)


def test_attributes_of_every_kind_pass_through():
    tensor = numpy_helper.from_array(unusual_models.WEIGHT)
    kind = helper.make_tensor_type_proto(TensorProto.FLOAT, [1])
    body = onnx.parser.parse_graph("b (float i) => (float o) { o = Neg(i) }")
    body.node[0].ClearField("domain")
    values = {"f": 0.1, "i": -1, "s": b"\xff\0", "t": tensor, "tp": kind}
    lists = {f"{name}_list": [value, value] for name, value in values.items()}
    node = helper.make_node("Odd", ["x", "", "x"], ["", "y"], domain="vendor", graphs=[body], **values, **lists)
    node.attribute.append(helper.make_attribute("none", [], doc_string="empty", attr_type=onnx.AttributeProto.INTS))
    model = parse('<ir_version: 9, opset_import: ["" : 17, "vendor" : 1]> g (float[2] x) => (float[2] y) {}')
    model.graph.node.append(node)
    assert_unchanged(model)


def test_duplicate_node_names_are_made_unique():
    model = parse("g (float[2] x) => (float[2] y) { a = Sin(x)  b = Cos(a)  y = Exp(b) }")
    for node, name in zip(model.graph.node, ["n", "n", "n_1"], strict=True):
        node.name = name
    assert [node.name for node in slim(model).graph.node] == ["n", "n_2", "n_1"]


@pytest.mark.parametrize("opset", [6, 99])
def test_operators_of_an_unknown_opset_are_left_alone(opset):
    text = "g (float[2] x) => (float[2] y) { a = Identity(x)  b = Neg(a)  y = Neg(b) }"
    model = parse(f'<ir_version: 8, opset_import: ["" : {opset}]> {text}')
    assert_unchanged(model)


@pytest.mark.parametrize(
    "node",
    [
        "y = Add(x)",
        "y = Add(x, x, x)",
        "y = Add(x, )",
        "y, z = Relu(x)",
        "y = Concat(x, x)",
        "y = Concat<axis = 0>(x, , x)",
        "y = Transpose<perm = 1>(x)",
        'y = Cast<to = "float">(x)',
        "y = Identity<extra = 1>(x)",
        "y = If(x)",
        "y = Constant()",
        "t = Tile(, x)  y = Mul(x, t)",
        "y = Constant<value_int = 1, value_float = 1.0>()",
        "y = Loop(x, x, x) <body = b (int64 i) => (int64 j) { j = Neg(i) }>",
    ],
)
def test_malformed_node_is_left_alone(node):
    model = parse(f"g (float[2] x) => (float[2] y) {{ {node} }}")
    assert_unchanged(model)


def test_input_of_unknown_rank_in_a_transposed_region():
    model = parse("""g (float[] x, float[2,3,4] u) => (float[2,3,4] y) {
        a = Transpose<perm = [0, 2, 1]>(x)
        b = Transpose<perm = [0, 2, 1]>(u)
        c = Add(a, b)
        y = Transpose<perm = [0, 2, 1]>(c)
    }""")
    feed = {name: np.arange(24, dtype="f").reshape(2, 3, 4) for name in "xu"}
    assert_close(session(slim(model)).run(None, feed), session(model).run(None, feed))


def test_model_comes_through_a_pipe_and_leaves_by_one():
    model = weighted(count=100_000)
    piped = subprocess.run([BINARY, "/dev/stdin", "/dev/stdout"], input=model.SerializeToString(), capture_output=True)
    assert onnx.load_from_string(piped.stdout) == slim(model)


def zipped():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("model/data.pkl", "weights")
    return stream.getvalue()


WRONG_FILES = {
    "it is empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "HTML page": b"\xef\xbb\xbf\n\n<!DOCTYPE html>\n<html><body>Sign in</body></html>",
    "zip archive or a PyTorch checkpoint": zipped(),
    "pickle": pickle.dumps({"weight": 1}, protocol=2),
    "gzip": gzip.compress(b"model", mtime=0),
    "safetensors": b'\x08\0\0\0\0\0\0\0{"w":{}}',
    "TensorFlow Lite": b"\x1c\0\0\0TFL3" + bytes(40),
    "JSON": b'{"error": "Entry not found"}',
    "ONNX as text": b"<ir_version: 8> g () => () {}",
    "it is text": b"404: Not Found",
    "not an ONNX model": bytes(5000),
    "no graph": b"\x08\x08",
    "truncated": weighted().SerializeToString()[:9000],
}


@pytest.mark.parametrize("cause", WRONG_FILES)
def test_wrong_file_is_named_for_what_it_is(cause, tmp_path):
    (tmp_path / "in.onnx").write_bytes(WRONG_FILES[cause])
    message = error_of("in.onnx", "out.onnx", cwd=tmp_path)
    assert cause in message
    assert "in.onnx" in message
    assert names_in(tmp_path) == ["in.onnx"]


def test_missing_file(tmp_path):
    assert "No such file" in error_of(tmp_path / "in.onnx", tmp_path / "out.onnx")


def test_file_that_is_cut_anywhere_is_refused(tmp_path):
    whole = weighted().SerializeToString()
    for size in [*range(1, 12), *range(12, len(whole), 997), *range(len(whole) - 12, len(whole))]:
        (tmp_path / "in.onnx").write_bytes(whole[:size])
        assert "truncated" in error_of("in.onnx", cwd=tmp_path), size


@pytest.mark.parametrize(("nodes", "words"), [
    ("[first] a = Add(x, y)  [second] y = Neg(a)", "cycle through Add node 'first'"),
    ("[own] y = If(x) <then_branch = t () => (float a) { a = Neg(y) }>", "cycle through If node 'own'"),
    ("[reader] y = Add(x, ghost)", "Add node 'reader': nothing defines its input 'ghost'"),
    ("a = Neg(x)", "nothing defines the output 'y'"),
    ("y = Neg(x)  [again] y = Abs(x)", "Abs node 'again': the value 'y' is defined twice"),
    ("[short] y = Constant<value = float[3] {1, 2}>()", "Constant node 'short': float[3] needs 12 bytes, but it has 8"),
    ("y = Constant<value = int64[1] {1, 2}>()", "node that makes 'y': int64[1] needs 1 numbers, but it has 2"),
    ("y = Elu<alpha: float = @outer>(x)", "'outer' outside a function"),
])  # fmt: skip
def test_broken_graph_names_the_node(nodes, words, tmp_path):
    assert words in error_of(save(f"g (float x) => (float y) {{ {nodes} }}", tmp_path / "in.onnx"))


@pytest.mark.parametrize(("change", "words"), [
    ({"dims": [2001]}, "needs 8004 bytes, but it has 8000"),
    ({"dims": [-1]}, "impossible"),
    ({"dims": [1 << 40, 1 << 40]}, "impossible"),
    ({"data_type": 99}, "element type 99"),
    ({"segment": TensorProto.Segment(begin=0, end=1)}, "segments"),
])  # fmt: skip
def test_broken_tensor_is_named(change, words, tmp_path):
    model = weighted()
    model.graph.initializer[1].ClearField(*change)
    model.graph.initializer[1].MergeFrom(TensorProto(**change))
    message = error_of(save(model, tmp_path / "in.onnx"))
    assert "initializer 'b'" in message
    assert words in message


def test_quantization_annotation_keeps_what_it_names():
    model = parse("""g (float[2] x) => (float[2] y) <float scale = {0.5}> {
        a = Neg(x)  b = Neg(a)  c = Identity(b)  d = Identity(c)  y = Relu(d) }""")
    annotation = model.graph.quantization_annotation.add(tensor_name="a")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    result = slim(model)
    assert list(result.graph.quantization_annotation) == [annotation]
    assert [node.output[0] for node in result.graph.node] == ["a", "b", "y"]
    assert {tensor.name: numpy_helper.to_array(tensor) for tensor in result.graph.initializer} == {"scale": 0.5}
    assert slim(result) == result


def test_training_graph_is_refused(tmp_path):
    model = weighted()
    model.training_info.add()
    assert "training" in error_of(save(model, tmp_path / "in.onnx"))


def test_weights_of_any_size_and_place_are_copied_exactly(tmp_path):
    rng = np.random.default_rng(0)
    sizes = [0, 1, 1023, 1024, 4095, 4096, 4097, (256 << 10) + 1, 5_000_003, 3, 4_500_001, 70_001]
    arrays = {f"w{index}": rng.integers(0, 256, size, np.uint8) for index, size in enumerate(sizes)}
    model = parse(f"g () => ({', '.join(f'uint8[{array.size}] {name}' for name, array in arrays.items())}) {{}}")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    for flags in ([], ["--save-as-external-data"]):
        run(save(model, tmp_path / "in.onnx"), tmp_path / "out.onnx", *flags)
        written = onnx.load(tmp_path / "out.onnx").graph.initializer
        assert {tensor.name: tensor.raw_data for tensor in written} == {n: a.tobytes() for n, a in arrays.items()}
