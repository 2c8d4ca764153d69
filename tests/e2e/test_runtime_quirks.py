"""Graphs on which a rewrite that the spec allows would go wrong in ONNX Runtime, so they stay as they are."""

import numpy as np
import pytest

from equivalence import assert_same, op_counts, session
from support import parse, slim

CASES = {
    "a slope that enlarges its input": (
        17,
        """g (float x) => (float[?] y) <float[1] slope = {2}, int64[1] axes = {0}> {
            p = PRelu(x, slope)  f = Flatten<axis = 0>(p)  y = ReduceSum<keepdims = 0>(f, axes) }""",
    ),
    "uneven padding before an AveragePool": (
        19,
        """g (float[2,4,1,5] x) => (float[2,4,2,5] y) <int64[8] pads = {0, 0, 1, 0, 0, 0, 1, 1}> {
            p = Pad(x, pads)  y = AveragePool<kernel_shape = [2, 2]>(p) }""",
    ),
    "padding of an empty input before a Conv with four spatial axes": (
        19,
        """g (float[1,1,1,1,N,1] x, float[1,1,1,1,2,1] w) => (float[1,1,1,1,?,1] y)
            <int64[12] pads = {0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0}> { p = Pad(x, pads)  y = Conv(p, w) }""",
    ),
    "equal sequences as outputs": (
        12,
        """g (float[N] x) => (seq(float[?]) a, seq(float[?]) b) { a = SplitToSequence(x)  b = SplitToSequence(x) }""",
    ),
    "the heads of an Attention in double": (
        23,
        """g (double[B,S,8] x) => (double[B,S,8] y) <int64[4] heads = {0, 0, 2, 4}, int64[3] back = {0, 0, 8}> {
            r = Reshape(x, heads)  t = Transpose<perm = [0, 2, 1, 3]>(r)  a = Attention(t, t, t)
            u = Transpose<perm = [0, 2, 1, 3]>(a)  y = Reshape(u, back) }""",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_graph_stays(case):
    opset, text = CASES[case]
    model = parse(text, opset)
    assert op_counts(slim(model, "--opset", opset)) == op_counts(model)


def test_computed_axes_of_a_size_go_as_the_runtime_rejects_them_once_it_knows_the_size():
    text = """g (float[3,4] x, int64[1] axes, int64[1] a, int64[D] d) => (float[?,?,?,?] y)
        <int64[1] one = {1}, int64 two = {2}> {
            t = Concat<axis = 0>(one, d, a, one)  r = Reshape(x, t)  p = Transpose<perm = [3, 2, 1, 0]>(r)
            s = Shape(p)  n = Gather(s, two)  u = Unsqueeze(n, axes)
            z = Concat<axis = 0>(one, a, u, a)  y = Resize(p, "", "", z) }"""
    result = slim(parse(text, 13))
    assert not any("axes" in node.input for node in result.graph.node)
    session(result)


def test_a_float16_slice_at_opset_10_gets_no_dim_names_to_copy():
    text = """g (float16[N,N,M] a, float16[N,1,M] b, float16[4,2] w) => (float16[?,?,?] y, float16[?,?,?] z)
        <int64[2] starts = {9, 0}, int64[2] ends = {2, 4}, int64[2] axes = {1, 2}, int64[2] steps = {-1, 1}> {
            c = Add(b, a)  d = Slice(c, starts, ends, axes, steps)  z = MatMul(d, w)  y = Neg(c) }"""
    model = parse(text, 10)
    sizes = {"a": (5, 5, 7), "b": (5, 1, 7), "w": (4, 2)}
    assert_same(model, slim(model), {name: np.ones(shape, np.float16) for name, shape in sizes.items()})


def test_the_misfit_of_an_empty_part_in_a_branch_stays_unseen():
    text = """g (float[N,1] x, bool p) => (float[?,?] y) <int64[2] sizes = {0, 1}> {
        y = If(p) <then_branch = t () => (a) { none, row = Split<axis = 0>(x, sizes)  a = Concat<axis = 1>(none, row) },
                   else_branch = e () => (b) { b = Neg(x) }> }"""
    model = parse(text)
    assert_same(model, slim(model), {"x": np.ones((5, 1), np.float32), "p": np.array(False)})


def test_the_sizes_of_a_resize_get_a_length_along_with_the_rank_of_its_input():
    text = """g (float[1,5,2] x, int64[1] start, int64[1] first) => (float[?,?,?] y)
        <int64 trips = {2}, int64[1] end = {2}, int64[1] last = {4}> {
            z = Loop(trips, "", x) <body = b (int64 i, bool go, float[?,?,?] old) => (again, new) {
                again = Identity(go)  new = Neg(old) }>
            all = Shape(z)  some = Slice(all, start, end)  sizes = Concat<axis = 0>(first, some, last)
            y = Resize(z, "", "", sizes) }"""
    model = parse(text, 19)
    assert_same(
        model, slim(model), {"x": np.ones((1, 5, 2), np.float32), "start": np.array([1]), "first": np.array([1])}
    )


@pytest.mark.parametrize("size", [1, 2])
def test_the_size_in_one_branch_of_an_old_if_does_not_reach_the_other(size):
    text = """g (float[N] x, bool p) => (float[?] y) <int64 two = {2}> {
        n = Size(x)  q = Equal(n, two)
        y = If(p) <else_branch = f () => (c) { c = Abs(x) }, then_branch = g () => (d) {
            d = If(q) <then_branch = t () => (a) { m = Neg(x)  a = Sin(m) }, else_branch = e () => (b) { b = Cos(x) }>
        }> }"""
    model = parse(text, 10)
    assert_same(model, slim(model), {"x": np.ones(size, np.float32), "p": np.array(True)})
