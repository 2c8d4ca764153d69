"""The Python module, and the ways to install it and the command."""

import os
import re
import subprocess
import sys
import tarfile

import numpy as np
import onnx
import pytest

from equivalence import assert_same, op_counts
from support import BINARY, ROOT, run

sys.path.append(str(ROOT / "python"))
import onnxslim_cpp

TAGGER = ROOT / "models/tagger.onnx"


@pytest.fixture(autouse=True)
def built_binary(monkeypatch):
    monkeypatch.setenv("ONNXSLIM_CPP_BINARY", str(BINARY))


def test_a_model_or_a_path_gives_a_model(capsys):
    original = onnx.load(TAGGER)
    slimmed = onnxslim_cpp.slim(original, model_check=True, no_shape_infer=False, dtype=None, unheard_of=1)
    assert original == onnx.load(TAGGER)
    assert slimmed == onnxslim_cpp.slim(str(TAGGER))
    assert op_counts(slimmed).total() < op_counts(original).total()
    assert_same(original, slimmed)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "shapes", [["frames:1,7,20"], "frames:1,7,20", {"frames": [1, 7, 20]}, {"batch": 1, "length": 7}]
)
def test_an_output_path_gets_the_model(shapes, tmp_path, capsys):
    assert onnxslim_cpp.slim(TAGGER, output_model=tmp_path / "out.onnx", input_shapes=shapes, dtype=np.float16) is None
    assert (
        onnx.helper.printable_value_info(onnx.load(tmp_path / "out.onnx").graph.output[0]) == "%labels[FLOAT16, 1x7x10]"
    )
    assert "Nodes" in capsys.readouterr().out


def test_a_list_is_inspected(capsys):
    assert onnxslim_cpp.slim([TAGGER, onnx.load(TAGGER)]) is None
    assert re.search(r"^LSTM +1 +1$", capsys.readouterr().out, re.MULTILINE)


def test_failures_are_exceptions():
    with pytest.raises(onnxslim_cpp.SlimError, match=r"^cannot .*-missing\.onnx"):
        onnxslim_cpp.slim("-missing.onnx")
    with pytest.raises(onnxslim_cpp.SlimError, match="neither fp16 nor fp32") as caught:
        onnxslim_cpp.slim(TAGGER, dtype="int8")
    assert caught.value.returncode == 2


def test_the_module_has_the_commands_version_and_flags():
    assert onnxslim_cpp.__version__ == run("--version").stdout.strip()
    flags = {flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", run("--help").stdout)}
    assert flags - {"help", "version", "list_patterns"} == set(onnxslim_cpp._OPTIONS.split())


def assert_stands_alone(prefix):
    """The command checks a model with no environment, and no library but its own and glibc's."""
    command = prefix / "bin/onnxslim-cpp"
    assert command.read_bytes().startswith(b"\x7fELF")
    result = subprocess.run(
        [command, TAGGER, "--model-check"], env={"LD_DEBUG": "libs"}, capture_output=True, text=True, check=True
    )
    assert "Model check passed" in result.stdout
    loaded = re.findall(r"calling init: (.*)", result.stderr)
    assert any("libonnxruntime" in path for path in loaded)
    foreign = [path for path in loaded if not path.startswith(str(prefix))]
    assert all(re.search(r"/(ld-linux.*|lib(c|m|dl|rt|pthread)\.so.*)$", path) for path in foreign), foreign


def assert_pip_installs(requirement, folder):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--ignore-installed"]
    envs = os.environ.get("ONNXSLIM_ENVS", str(ROOT / ".envs"))
    subprocess.run([*pip, "--prefix", folder, requirement], env={**os.environ, "ONNXSLIM_ENVS": envs}, check=True)
    assert_stands_alone(folder)
    (site,) = folder.glob("lib/python*/site-packages")
    assert list(site.glob("*.dist-info/licenses/onnxruntime-cpp/LICENSE"))
    assert (site / "onnxslim_cpp/py.typed").exists()
    script = f"import onnxslim_cpp; onnxslim_cpp.slim({str(TAGGER)!r}, 'out.onnx')"
    subprocess.run([sys.executable, "-c", script], cwd=folder, env={"PYTHONPATH": site}, check=True)
    assert_same(TAGGER, folder / "out.onnx")


def test_the_tarball_and_the_wheel(tmp_path):
    made = subprocess.run([ROOT / "scripts/package", tmp_path], stdout=subprocess.PIPE, text=True, check=True)
    tarball, wheel = made.stdout.splitlines()
    with tarfile.open(tarball) as archive:
        archive.extractall(tmp_path / "moved here", filter="data")
    (prefix,) = (tmp_path / "moved here").iterdir()
    assert_stands_alone(prefix)
    licensed = {path.name for path in (prefix / "share/licenses/onnxslim-cpp").iterdir()}
    assert {"onnxruntime-cpp", "libonnx", "libprotobuf", "libstdcxx", "spdlog", "cli11"} <= licensed
    assert_pip_installs(wheel, tmp_path / "prefix")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_pip_installs_from_git(tmp_path):
    assert_pip_installs(f"git+{ROOT.as_uri()}", tmp_path)
