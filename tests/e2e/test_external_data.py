"""Where weights may be read from, and where they are written."""

import os
import resource
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.external_data_helper import set_external_data

import unusual_models
from equivalence import assert_same
from files import field, mark_of, names_in, save_external, snapshot, weighted
from support import error_of, parse, run, save


@pytest.fixture
def source(tmp_path):
    return save_external(weighted(1), tmp_path / "in/model.onnx", "weights.bin")


def set_entry(path, key, value):
    """Changes the external data of the last weight. None removes the entry."""
    model = onnx.load(path, load_external_data=False)
    entries = model.graph.initializer[-1].external_data
    entries.remove(next(entry for entry in entries if entry.key == key))
    if value is not None:
        entries.add(key=key, value=value)
    path.write_bytes(model.SerializeToString())


def test_external_weights_stay_external(source, tmp_path):
    before = snapshot(source.parent)
    run(source, tmp_path / "out.onnx")
    assert mark_of(tmp_path / "out.onnx") == 1
    assert names_in(tmp_path) == ["in", "out.onnx", "out.onnx.data"]
    assert snapshot(source.parent) == before


def test_weights_in_nodes_and_subgraphs(tmp_path):
    source = save_external(unusual_models.weights_in_every_place(), tmp_path / "in/model.onnx", convert_attribute=True)
    run(source, tmp_path / "out.onnx")
    assert_same(source, tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").stat().st_size < 2000


def test_weights_in_what_passes_through_go_with_it(tmp_path):
    model = unusual_models.sparse_weights()
    values = model.graph.sparse_initializer[0].values
    (tmp_path / "values").write_bytes(values.raw_data)
    set_external_data(values, "values")
    values.ClearField("raw_data")
    run(save(model, tmp_path / "in.onnx"), tmp_path / "out.onnx")
    (tmp_path / "values").unlink()
    assert_same(unusual_models.sparse_weights(), tmp_path / "out.onnx")


def test_more_files_than_the_usual_limit(tmp_path):
    names = [f"w{index}" for index in range(300)]
    model = parse(f"g () => ({', '.join(f'float[1024] {name}' for name in names)}) {{}}")
    model.graph.initializer.extend(numpy_helper.from_array(np.full(1024, i, "f"), n) for i, n in enumerate(names))
    source = save_external(model, tmp_path / "in/model.onnx", all_tensors_to_one_file=False)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    run(source, tmp_path / "out.onnx", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, hard)))
    assert_same(source, tmp_path / "out.onnx")


def test_hugging_face_cache(source, tmp_path):
    blobs = source.parent.rename(tmp_path / "blobs")
    folder = tmp_path / "snapshots/main/onnx"
    folder.mkdir(parents=True)
    for name, blob in (("model.onnx", "3f9a"), ("weights.bin", "c71e")):
        (blobs / name).rename(blobs / blob)
        (folder / name).symlink_to(f"../../../blobs/{blob}")
    before = snapshot(blobs)
    for target in (tmp_path / "out.onnx", folder / "model.onnx"):
        run(folder / "model.onnx", target)
        assert mark_of(target) == 1
    assert snapshot(blobs) == before


@pytest.mark.parametrize(("location", "words"), [
    ("../secret", "without '..'"), ("sub/../weights.bin", "without '..'"), ("{root}/secret", "relative path"),
    ("link", "leads out"), ("up/secret", "leads out"), ("sub", "not a regular file"), ("pipe", "not a regular file"),
    ("", "no valid location"), ("weights.bin\0", "no valid location"), ("gone.bin", "gone.bin': No such file"),
])  # fmt: skip
def test_location_is_refused(location, words, source, tmp_path):
    shutil.copy(source.parent / "weights.bin", tmp_path / "secret")
    (source.parent / "sub").mkdir()
    (source.parent / "link").symlink_to("../secret")
    (source.parent / "up").symlink_to("..")
    os.mkfifo(source.parent / "pipe")
    set_entry(source, "location", location.format(root=tmp_path))
    assert words in error_of(source, tmp_path / "out.onnx")
    assert names_in(tmp_path) == ["in", "secret"]


@pytest.mark.parametrize(("key", "value", "words"), [
    ("offset", "-1", "no count of bytes"), ("offset", "12abc", "no count of bytes"), ("offset", "9000", "cut off"),
    ("offset", str(2**64 - 1), "cut off"), ("length", "8", "needs 8004 bytes, but it has 8"),
])  # fmt: skip
def test_range_is_refused(key, value, words, source):
    set_entry(source, key, value)
    assert words in error_of(source)


def test_length_is_optional(source, tmp_path):
    set_entry(source, "length", None)
    run(source, tmp_path / "out.onnx")
    assert mark_of(tmp_path / "out.onnx") == 1


def test_data_file_is_a_git_lfs_pointer(source):
    (source.parent / "weights.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "weights.bin' is a Git LFS pointer" in error_of(source)


def test_in_place_deletes_no_other_data_file(source):
    weights = (source.parent / "weights.bin").read_bytes()
    for _ in range(2):
        run(source, source)
        assert mark_of(source) == 1
        assert names_in(source.parent) == ["model.onnx", "model.onnx.data", "weights.bin"]
    assert (source.parent / "weights.bin").read_bytes() == weights


@pytest.mark.parametrize("target", ["old.onnx", "old.onnx.data"])
def test_weights_of_the_input_are_spared(target, tmp_path):
    source = save_external(weighted(1), tmp_path / "renamed.onnx", "old.onnx.data")
    before = snapshot(tmp_path)
    assert "the input" in error_of(source, tmp_path / target)
    assert snapshot(tmp_path) == before


def test_past_2_gib_weights_become_external(tmp_path):
    """The input is one sparse file, larger than protobuf reads."""
    size = (2 << 30) + 8
    model = parse("g (int64[1] i) => (uint8[1] y) { y = Gather(w, i) }")
    tensor = TensorProto(name="w", dims=[size], data_type=TensorProto.UINT8).SerializeToString() + field(
        b"\x4a", b"", size
    )
    graph = model.graph.SerializeToString() + field(b"\x2a", tensor, size)
    model.ClearField("graph")
    with open(tmp_path / "in.onnx", "wb") as stream:
        stream.write(model.SerializeToString() + field(b"\x3a", graph, size))
        stream.seek(size - 3, os.SEEK_CUR)
        stream.write(b"end")
    run(tmp_path / "in.onnx", tmp_path / "out.onnx")
    with open(tmp_path / "out.onnx.data", "rb") as stream:
        os.unlink(stream.name)
        stream.seek(size - 4)
        assert stream.read() == b"\0end"
    written = onnx.load(tmp_path / "out.onnx", load_external_data=False).graph.initializer[0]
    assert [entry.value for entry in written.external_data] == ["out.onnx.data", "0", str(size)]
