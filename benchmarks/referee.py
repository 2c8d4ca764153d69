"""Whether a tool's output gives the original's results in ONNX Runtime."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from equivalence import Feed, assert_close, random_feed, session, structure

T = TypeVar("T")
Reference = list[tuple[Feed, Any]]
GUESSED_SIZES = (64, 224, 8, 1)


def in_child(function: Callable[..., T], *arguments: object) -> T:
    """A wrong model can crash the runtime."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def described_feed(source: Path, inputs: dict[str, Any]) -> Feed:
    """Each input is a shape, {"value": ...}, or {"shape": ..., "high": ...} for integers below `high`."""
    feed, rng = random_feed(source), np.random.default_rng(0)
    for name, entry in inputs.items():
        fields = {"shape": entry} if isinstance(entry, list) else entry
        if "value" in fields:
            feed[name] = np.array(fields["value"], feed[name].dtype)
        elif feed[name].dtype.kind == "f":
            feed[name] = rng.standard_normal(fields["shape"]).astype(feed[name].dtype)
        else:
            feed[name] = rng.integers(fields.get("high", 2), size=fields["shape"]).astype(feed[name].dtype)
    return feed


def guessed_feeds(source: Path) -> list[Feed]:
    """A batch of one, an empty cache, and one size for all other dynamic dims."""
    inputs = structure(source).graph.input
    axes = {dim.dim_param: axis for value in inputs for axis, dim in enumerate(value.type.tensor_type.shape.dim)}
    fixed = {name: int(axis == 0) for name, axis in axes.items() if axis == 0 or ("past" in name and "+" not in name)}
    return [random_feed(source, dict.fromkeys(axes, size) | fixed) for size in GUESSED_SIZES]


def reference(source: Path, described: list[dict[str, Any]]) -> Reference:
    """The original's results on the described feeds, or else on the first guess that it accepts."""
    original = session(source)
    if described:
        return [(feed, original.run(None, feed)) for feed in (described_feed(source, inputs) for inputs in described)]
    for feed in guessed_feeds(source):
        try:
            return [(feed, original.run(None, feed))]
        except Exception:  # The runtime's errors have no base class of their own.
            continue
    return []


def assert_right(target: Path, expected: Reference) -> None:
    slimmed = session(target)
    for feed, results in expected:
        assert_close(slimmed.run(None, feed), results, tolerance=1e-3)
