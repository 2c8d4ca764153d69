"""The limits in docs/promise.md: a model at each works, and one past it gets an answer, under caps."""

import itertools
import os
import resource

import onnx
import pytest

from equivalence import op_counts
from files import field
from support import error_of, parse, run, save


def caps(mebibytes=1024):
    def apply():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if "ASAN_OPTIONS" not in os.environ:  # The sanitizer needs terabytes of addresses, and larger frames.
            resource.setrlimit(resource.RLIMIT_DATA, (mebibytes << 20,) * 2)
            resource.setrlimit(resource.RLIMIT_STACK, (1 << 20,) * 2)

    return {"preexec_fn": apply}


def nested_graphs(depth):
    """Put together as bytes, since protobuf has a limit of its own."""
    graph = onnx.parser.parse_graph("b () => (float y) { y = Neg(x) }").SerializeToString()
    branch = field(b"\x2a", b"\x0a\x0belse_branch\xa0\x01\x05" + field(b"\x32", graph))
    node = onnx.helper.make_node("If", ["p"], ["y"]).SerializeToString() + branch
    rest = onnx.parser.parse_graph("b () => (float y) {}").SerializeToString()
    for _ in range(depth):
        branch = field(b"\x2a", b"\x0a\x0bthen_branch\xa0\x01\x05" + field(b"\x32", graph))
        graph = field(b"\x0a", node + branch) + rest
    model = parse("g (float x, bool p) => () {}")
    graph += model.graph.SerializeToString()
    model.ClearField("graph")
    return model.SerializeToString() + field(b"\x3a", graph)


def calls(depth, fan_out=1, leaf="y = Sin(x)"):
    """Each function calls the next `fan_out` times."""
    header = '<domain: "f", opset_import: ["" : 17, "f" : 1]>'
    text = '<ir_version: 8, opset_import: ["" : 17, "f" : 1]> g (float x) => (float y) { y = f.F1(x) }'
    names = ["x", *(f"t{index}" for index in range(fan_out - 1)), "y"]
    for level in range(1, depth):
        body = " ".join(f"{result} = f.F{level + 1}({operand})" for operand, result in itertools.pairwise(names))
        text += f"{header} F{level} (x) => (y) {{ {body} }}"
    return parse(text + f"{header} F{depth} (x) => (y) {{ {leaf} }}").SerializeToString()


def of_rank(rank):
    dims = ",".join(["1"] * rank)
    return parse(f"g (float[{dims}] x) => (float[{dims}] y) {{ y = Sin(x) }}").SerializeToString()


LONG_TEXT = f'y = Odd<text = "{"x" * 1_000_000}">(x)'
WITHIN = {"subgraphs": lambda: nested_graphs(32), "calls": lambda: calls(100), "rank": lambda: of_rank(64)}
BEYOND = {
    "one more subgraph": (lambda: nested_graphs(33), "limit of 32"),
    "thousands of subgraphs": (lambda: nested_graphs(5000), "limit of 32"),
    "one more call": (lambda: calls(101), "limit of 100"),
    "thousands of calls": (lambda: calls(5000), "limit of 100"),
    "recursion": (lambda: calls(3, leaf="y = f.F1(x)"), "calls itself"),
    "nodes by doubling": (lambda: calls(90, fan_out=2), "limit of 1000000 nodes"),
    "bytes by doubling": (lambda: calls(15, fan_out=2, leaf=LONG_TEXT), "limit of 1024 MiB"),
    "rank": (lambda: of_rank(65), "limit of 64"),
}


@pytest.mark.parametrize("case", WITHIN)
def test_at_a_limit(case, tmp_path):
    (tmp_path / "in.onnx").write_bytes(WITHIN[case]())
    run(tmp_path / "in.onnx", tmp_path / "out.onnx", **caps(256))
    run(tmp_path / "out.onnx", "--inspect", cwd=tmp_path)


@pytest.mark.parametrize("case", BEYOND)
def test_past_a_limit(case, tmp_path):
    make, words = BEYOND[case]
    (tmp_path / "in.onnx").write_bytes(make())
    assert words in error_of(tmp_path / "in.onnx", tmp_path / "out.onnx", **caps(256))


def test_an_attribute_counts_each_time_that_it_is_passed_on(tmp_path):
    model = onnx.load_from_string(calls(15, fan_out=2, leaf="y = Odd(x)"))
    model.graph.node[0].attribute.add(name="text", type=onnx.AttributeProto.STRING, s=b"x" * 1_000_000)
    for function in model.functions:
        function.attribute.append("text")
        for node in function.node:
            node.attribute.add(name="text", type=onnx.AttributeProto.STRING, ref_attr_name="text")
    source = save(model, tmp_path / "in.onnx")
    assert "limit of 1024 MiB" in error_of(source, tmp_path / "out.onnx", **caps(1536))


def test_long_chain_in_reverse_order_needs_no_deep_stack(tmp_path):
    count = 50_000
    nodes = " ".join(f"v{index + 1} = Sin(v{index})" for index in reversed(range(count)))
    run(
        save(f"g (float[2] v0) => (float[2] v{count}) {{ {nodes} }}", tmp_path / "in.onnx"),
        tmp_path / "out.onnx",
        **caps(),
    )
    assert op_counts(tmp_path / "out.onnx") == {"Sin": count}


@pytest.mark.parametrize(
    ("size", "work"),
    [
        (1 << 20, "b = ReduceSum(a)"),
        (1 << 20, "b = CumSum(a, axis)"),
        (20_000, "b = MatMul(a, a)"),
        (2800, "b = MatMul(a, a)"),
        (1 << 20, "n = NonZero(a)  b = Cast<to = 1>(n)"),
    ],
)
def test_huge_fold_is_not_made(size, work, tmp_path):
    source = save(
        f"""g (float x) => (float y) <int64[2] dims = {{{size}, {size}}}, int64 axis = {{0}}> {{
        a = ConstantOfShape<value = float[1] {{0.5}}>(dims)
        {work}  c = ReduceMax<keepdims = 0>(b)  y = Add(x, c)
    }}""",
        tmp_path / "in.onnx",
    )
    run(source, tmp_path / "out.onnx", **caps())
    assert op_counts(tmp_path / "out.onnx")["ConstantOfShape"] == 1
