"""Runs the built tool. To compare and count what it wrote, see equivalence.py."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import onnx
import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("ONNXSLIM_CPP_BINARY", ROOT / "build/bin/onnxslim-cpp"))
SAMPLES = sorted((ROOT / "models").glob("*.onnx"))


def run(*arguments: object, status: int | None = 0, **options) -> subprocess.CompletedProcess[str]:
    """Runs the tool and checks its exit status, unless that is None. The options go to subprocess.run."""
    options.setdefault("timeout", 300)
    options.setdefault("env", {**os.environ, "COLUMNS": ""})
    command = [str(argument) for argument in (BINARY, *arguments)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False, **options)
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
    return result


def error_of(*arguments: object, **options) -> str:
    """The one line with which the tool fails."""
    lines = run(*arguments, status=1, **options).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def parse(text: str, opset: int = 17) -> onnx.ModelProto:
    """A model from ONNX text. A bare graph gets a header for `opset`."""
    if not text.lstrip().startswith("<"):
        ir_version = max(4, onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)]))
        text = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]> {text}'
    return onnx.parser.parse_model(text)


def save(model: onnx.ModelProto | str, path: Path) -> Path:
    """Writes a model, or ONNX text, as a file."""
    onnx.save(parse(model) if isinstance(model, str) else model, path)
    return path


def slim(model: onnx.ModelProto | Path, *flags: object) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        source = model if isinstance(model, Path) else save(model, Path(folder, "in.onnx"))
        target = Path(folder, "out.onnx")
        run(source, target, *flags)
        return onnx.load(target)


def report_of(*arguments: object, status: int = 0) -> dict:
    """What --json says of the first model."""
    return json.loads(run(*arguments, "--json", "-", status=status).stdout)["models"][0]


def program(name: str) -> str:
    """The path of a program that the test cannot do without."""
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")
