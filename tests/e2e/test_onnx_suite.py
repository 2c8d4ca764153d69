"""ONNX's own node and model tests: any that ONNX Runtime passes, it also passes once the model is slimmed."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from equivalence import assert_close, session
from support import run

DATA = Path(onnx.__file__).parent / "backend/test/data"
SHARDS = 2
READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


def stored_values(test, role, declared):
    values = {}
    for path in test.glob(f"test_data_set_0/{role}_*.pb"):
        value = declared[int(path.stem.split("_")[1])]
        message, to_numpy = READERS[value.type.WhichOneof("value")]
        values[value.name] = to_numpy(message.FromString(path.read_bytes()))
    return values


def as_it_is(model, feed):
    pass


def dims_symbolic(model, feed):
    for number, value in enumerate([*model.graph.input, *model.graph.output]):
        if value.name in feed or value in model.graph.output:
            for axis, dim in enumerate(value.type.tensor_type.shape.dim):
                dim.dim_param = f"d{number}_{axis}"


def inputs_constant(model, feed):
    model.ir_version = max(model.ir_version, 4)
    constants = {name: feed.pop(name) for name in list(feed) if isinstance(feed[name], np.ndarray)}
    optional = {value.name for value in model.graph.input if value.type.HasField("optional_type")}
    feed.update({name: constants.pop(name) for name in optional & constants.keys()})
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    for value in [value for value in model.graph.input if value.name not in feed]:
        model.graph.input.remove(value)


def assert_passes(model, feed, expected):
    assert_close(
        session(model).run(None, feed), [expected[value.name] for value in onnx.load(model).graph.output], 1e-3
    )


def holds(check, *arguments):
    try:
        check(*arguments)
    except Exception:
        return False
    return True


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("vary", [as_it_is, dims_symbolic, inputs_constant])
def test_slimming_breaks_none(vary, shard, tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    before.mkdir()
    tests = {}
    for source in sorted(DATA.glob("*/*/model.onnx"))[shard::SHARDS]:
        model = onnx.load(source)
        defaults = {tensor.name for tensor in model.graph.initializer}
        feed = stored_values(source.parent, "input", [v for v in model.graph.input if v.name not in defaults])
        vary(model, feed)
        name = f"{source.parts[-3]}-{source.parts[-2]}.onnx"
        onnx.save(model, before / name)
        tests[name] = feed, stored_values(source.parent, "output", model.graph.output)

    run(before, after, "--quiet")  # Those that the runtime cannot run must be accepted too.

    passed = [name for name in tests if holds(assert_passes, before / name, *tests[name])]
    assert len(passed) > 1200 / SHARDS
    assert [name for name in passed if not holds(assert_passes, after / name, *tests[name])] == []
    valid = [name for name in tests if holds(onnx.checker.check_model, before / name)]
    assert [name for name in valid if not holds(onnx.checker.check_model, after / name)] == []


@pytest.mark.parametrize("source", sorted(DATA.glob("light/*.onnx")), ids=lambda path: path.stem)
def test_a_classic_network_stays_valid(source, tmp_path):
    """Their weights are ConstantOfShape nodes, which must not be folded into hundreds of megabytes."""
    target = tmp_path / "out.onnx"
    run(source, target)
    onnx.checker.check_model(target, full_check=True)
    assert target.stat().st_size <= source.stat().st_size * 1.05 + 32768
