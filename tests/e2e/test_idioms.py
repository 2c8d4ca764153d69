"""At default settings, ONNX Runtime's transformer optimizer still finds what it found in the original."""

from collections import Counter

import numpy as np
import onnx
import pytest
from onnxruntime.transformers.optimizer import optimize_by_fusion

from equivalence import assert_same, op_counts, random_feed
from support import parse, slim

WIDTH, HEADS = 384, 6
FUSED = ("Attention", "Normalization", "Gelu")


def normalization(x, y):
    return f"""
        {y}_mean = ReduceMean<axes = [-1]>({x})  {y}_centred = Sub({x}, {y}_mean)  {y}_square = Pow({y}_centred, two)
        {y}_variance = ReduceMean<axes = [-1]>({y}_square)  {y}_safe = Add({y}_variance, epsilon)
        {y}_deviation = Sqrt({y}_safe)  {y}_unit = Div({y}_centred, {y}_deviation)
        {y}_scaled = Mul({y}_unit, {y}_vector_gain)  {y} = Add({y}_scaled, {y}_vector)"""


def linear(x, y):
    return f"{y}_product = MatMul({x}, {y}_matrix)  {y} = Add({y}_vector, {y}_product)"


def heads(y, perm):
    return f"{linear('x', y)}  {y}_cut = Reshape({y}, split)  {y}_heads = Transpose<perm = {perm}>({y}_cut)"


@pytest.fixture(scope="module")
def encoder():
    """One layer of BERT, as PyTorch writes it at opset 14."""
    model = parse(
        f"""g (float[B,S,{WIDTH}] embedded, int64[B,S] mask) => (float[B,S,{WIDTH}] y)
        <float one = {{1}}, float two = {{2}}, float half = {{0.5}}, float root = {{1.4142135}}, float eight = {{8}},
         float epsilon = {{1e-5}}, float low = {{-10000}}, int64[1] first = {{1}}, int64[1] second = {{2}},
         int64[4] split = {{0, 0, {HEADS}, {WIDTH // HEADS}}}, int64[3] merge = {{0, 0, {WIDTH}}}> {{
          m1 = Unsqueeze(mask, first)  m2 = Unsqueeze(m1, second)  m3 = Cast<to = 1>(m2)  m4 = Sub(one, m3)
          bias = Mul(m4, low)
          {normalization("embedded", "x")}
          {heads("q", [0, 2, 1, 3])}  {heads("k", [0, 2, 3, 1])}  {heads("v", [0, 2, 1, 3])}
          scores = MatMul(q_heads, k_heads)  scaled = Div(scores, eight)  masked = Add(scaled, bias)
          weights = Softmax<axis = -1>(masked)  mixed = MatMul(weights, v_heads)
          tokens = Transpose<perm = [0, 2, 1, 3]>(mixed)  joined = Reshape(tokens, merge)
          {linear("joined", "attended")}  residual = Add(attended, x)  {normalization("residual", "h")}
          {linear("h", "up")}
          g1 = Div(up, root)  g2 = Erf(g1)  g3 = Add(g2, one)  g4 = Mul(up, g3)  gelu = Mul(g4, half)
          {linear("gelu", "down")}  total = Add(down, h)  {normalization("total", "y")}
        }}""",
        14,
    )
    rng = np.random.default_rng(0)
    for name in sorted({name for node in model.graph.node for name in node.input}):
        if "_matrix" in name or "_vector" in name:
            weight = rng.standard_normal((WIDTH, WIDTH)) / 20 if "_matrix" in name else rng.standard_normal(WIDTH)
            model.graph.initializer.append(onnx.numpy_helper.from_array(weight.astype(np.float32), name))
    return model


def fusions(model):
    copy = onnx.load_from_string(model.SerializeToString())
    counts = op_counts(optimize_by_fusion(copy, "bert", HEADS, WIDTH).model)
    return Counter({kind: sum(count for op, count in counts.items() if op.endswith(kind)) for kind in FUSED})


@pytest.mark.parametrize("flags", [(), ("--opset", 20)])
def test_the_transformer_optimizer_fuses_as_much(encoder, flags):
    assert fusions(encoder) == {"Attention": 1, "Normalization": 3, "Gelu": 1}
    assert fusions(slim(encoder, *flags)) >= fusions(encoder)


@pytest.mark.parametrize(("flags", "matmuls"), [(("--aggressive",), 6), (("--aggressive", "--opset", 23), 4)])
def test_aggressive_rewrites_merge_the_projections(encoder, flags, matmuls):
    slimmed = slim(encoder, *flags)
    assert op_counts(slimmed)["MatMul"] == matmuls
    feed = random_feed(encoder, {"S": 5})
    feed["mask"][:, 0] = 1
    assert_same(encoder, slimmed, feed, tolerance=1e-3)
