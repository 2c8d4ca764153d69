"""Runs the onnxslim-cpp command. `slim` takes what onnxslim's does."""

from __future__ import annotations

import copy
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union, overload

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["SlimError", "__version__", "executable", "slim"]
__version__ = "0.1.0"

_Path = Union[str, "os.PathLike[str]"]
_Model = Union[_Path, "ModelProto"]

_OPTIONS = """
    aggressive atol custom_ops distrust_dim_names dtype dump_to_disk expand_ops explain fail_if_reducible forbid_ops
    freeze_initializers fuse_ops html input_shapes inputs inspect jobs json keep_io_types keep_nodes keep_ops markdown
    model_check model_check_inputs no_shape_infer opset outputs quiet rtol save_as_external_data size_threshold
    skip_existing skip_fusion_patterns skip_optimizations verbose
"""


class SlimError(RuntimeError):
    """The command failed. `returncode` is 2 for a wrong option, and otherwise 1 or a signal's negative."""

    def __init__(self, message: str, returncode: int = 1) -> None:
        super().__init__(message)
        self.returncode = returncode


def executable() -> str:
    """ONNXSLIM_CPP_BINARY, or else the command that was installed with this module, or else the one on PATH."""
    installed = (folder / "bin/onnxslim-cpp" for folder in Path(__file__).parents)
    return os.environ.get("ONNXSLIM_CPP_BINARY") or str(next(filter(Path.is_file, installed), "onnxslim-cpp"))


@overload
def slim(model: _Model, output_model: None = None, **options: Any) -> ModelProto: ...
@overload
def slim(model: _Model, output_model: _Path, **options: Any) -> None: ...
@overload
def slim(model: Sequence[_Model], output_model: None = None, **options: Any) -> None: ...
def slim(model: _Model | Sequence[_Model], output_model: _Path | None = None, **options: Any) -> ModelProto | None:
    """Slims a model into `output_model` and prints the table, or returns it if there is no such path.

    A list of models is inspected. The options are the command's flags with underscores; unknown ones are ignored.
    Raises SlimError.
    """
    models: list[Any] = list(model) if isinstance(model, (list, tuple)) else [model]
    options["inspect"] = options.get("inspect") or isinstance(model, (list, tuple))
    options["dump_to_disk"] = options.get("dump_to_disk") and options["inspect"]
    flags = [flag for name in _OPTIONS.split() for flag in _flags(name, options.get(name))]

    with tempfile.TemporaryDirectory() as folder:
        paths = [_as_file(one, Path(folder, f"model{index}.onnx")) for index, one in enumerate(models)]
        if options["inspect"] or options.get("fail_if_reducible"):
            _run(flags, paths, show=True)
        elif output_model:
            _run(flags, [*paths, output_model], show=True)
        else:
            import onnx

            result = Path(folder, "slimmed.onnx")
            _run(flags, [*paths, result], show=bool(options.get("verbose") or options.get("explain")))
            return onnx.load(str(result))
    return None


def _flags(name: str, value: object) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if value is True:
        yield flag
    elif isinstance(value, Mapping):
        yield from (f"{flag}={key}:{_shape_or_text(item)}" for key, item in value.items())
    elif isinstance(value, Iterable) and not isinstance(value, str):
        yield from (f"{flag}={item}" for item in value)
    elif value not in (None, "") and value is not False:
        yield f"{flag}={getattr(value, '__name__', value)}"  # NumPy's types go by their names.


def _shape_or_text(value: object) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return f"({','.join(map(str, value))})"
    return str(value)


def _as_file(model: _Model, path: Path) -> _Path:
    if isinstance(model, (str, os.PathLike)):
        return model
    import onnx
    from google.protobuf.message import EncodeError

    try:
        onnx.save(model, str(path))
    except (EncodeError, ValueError):  # Past 2 GiB. Saving so takes the weights out of the model, hence the copy.
        onnx.save(copy.deepcopy(model), str(path), save_as_external_data=True, convert_attribute=True)
    return path


def _run(flags: list[str], paths: Sequence[_Path], show: bool) -> None:
    command = [executable(), *flags, "--", *paths]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if show:
        sys.stdout.write(result.stdout)
    if result.returncode != 0:
        errors = [line.removeprefix("error: ") for line in result.stderr.splitlines() if line.startswith("error: ")]
        raise SlimError("\n".join(errors) or f"exit status {result.returncode}: {result.stderr}", result.returncode)
    sys.stderr.write(result.stderr)
