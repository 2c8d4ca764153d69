"""The exported models in models/, at each level of effort."""

import pytest

from equivalence import assert_close, assert_same, op_counts, random_feed, session
from support import run, slim

SIZES = [{}, {"batch": 1, "length": 1, "past": 0, "height": 1, "width": 1}, {"batch": 3, "length": 5, "height": 7}]


@pytest.mark.parametrize("flags", ["", "--aggressive", "--aggressive --opset 23"])
def test_a_sample_shrinks_and_gives_the_same_results(sample, flags):
    slimmed = slim(sample, *flags.split())
    assert op_counts(slimmed).total() < op_counts(sample).total()
    assert_same(sample, slimmed, *(random_feed(sample, dims) for dims in SIZES))


def test_a_sample_agrees_at_the_runtimes_default_settings(sample):
    feed = random_feed(sample)
    assert_close(session(slim(sample), optimized=True).run(None, feed), session(sample).run(None, feed))


def test_slimming_again_gives_the_same_bytes(sample, tmp_path):
    first, second, twice = (tmp_path / f"{name}.onnx" for name in ("first", "second", "twice"))
    run(sample, first)
    run(sample, second)
    run(first, twice)
    assert first.read_bytes() == second.read_bytes() == twice.read_bytes()
