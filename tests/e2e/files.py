"""Small models on disk, for the tests of reading and writing."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from support import parse


def weighted(mark: float = 0, count: int = 2000) -> onnx.ModelProto:
    """A model of two weights. Its doc string is `mark`, which they begin with, and their sizes depend on it."""
    count += int(mark)
    model = parse(f"g (float[{count}] x) => (float[{count}] y) {{ s = Pow(x, a)  y = Max(s, b) }}")
    model.doc_string = str(mark)
    for step, name in enumerate("ab", 1):
        model.graph.initializer.append(numpy_helper.from_array(np.arange(count, dtype="f") * step + mark, name))
    return model


def mark_of(path: Path) -> float:
    """Which model of weighted() this is. Fails unless it opens whole, with its own weights."""
    model = onnx.load(path, load_external_data=False)
    mark = float(model.doc_string)
    assert len(model.graph.initializer) == 2
    for tensor in model.graph.initializer:
        data = tensor.raw_data
        if where := {entry.key: entry.value for entry in tensor.external_data}:
            data = (path.parent / where["location"]).read_bytes()[int(where["offset"]) :][: int(where["length"])]
        expected = np.arange(tensor.dims[0], dtype="f") * ("ab".index(tensor.name) + 1) + mark
        np.testing.assert_array_equal(np.frombuffer(data, "f"), expected)
    return mark


def save_external(model: onnx.ModelProto, path: Path, location: str | None = None, **options) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=location or f"{path.name}.data", **options)
    return path


def snapshot(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir())


def field(tag: bytes, body: bytes, more: int = 0) -> bytes:
    """A field of a message as it lies in the file, up to the `more` bytes that end it."""
    return tag + onnx.TensorProto(dims=[len(body) + more]).SerializeToString()[1:] + body
