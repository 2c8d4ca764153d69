"""Whole trees of models, and the Action."""

import json
import os
import re
import shutil
import signal
import subprocess
import time

import onnx
import pytest

from equivalence import assert_same, op_counts
from support import BINARY, ROOT, SAMPLES, error_of, program, run

TAGGER = ROOT / "models/tagger.onnx"


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(TAGGER, folder / name)
    return folder


def statuses(*arguments, status=0):
    models = json.loads(run(*arguments, "--json", "-", status=status).stdout)["models"]
    return {model["name"]: model["status"] for model in models}


def share_data(folder, data):
    """Writes a.onnx and b.onnx, which keep their weights in one file."""
    folder.mkdir(parents=True)
    onnx.save(onnx.load(TAGGER), folder / "a.onnx", save_as_external_data=True, location=data)
    shutil.copy(folder / "a.onnx", folder / "b.onnx")
    return folder


@pytest.mark.parametrize("jobs", ["--jobs=1", "-j4"])
def test_a_tree_keeps_its_layout_and_a_bad_model_costs_only_itself(jobs, tmp_path):
    good = ["B.ONNX", "a.onnx", "deep/er/c d.Onnx", "folder.onnx/e.onnx"]
    source = fill(tmp_path / "in", *good, "notes.txt", "._a.onnx")
    (source / "deep/cut.onnx").write_bytes(TAGGER.read_bytes()[:9000])
    (source / "dangling.onnx").symlink_to("nowhere")
    (source / "deep/circle").symlink_to("..")
    (source / "up").symlink_to("..")
    result = run(source, tmp_path / "out/new", jobs, status=1)
    assert files_in(tmp_path / "out/new") == good
    assert re.search(r"^deep/cut.onnx .* failed: .*truncated", result.stdout, re.MULTILINE)
    assert "6 models: 4 ok, 2 failed." in result.stdout
    assert len(result.stderr.splitlines()) == 2
    run(TAGGER, tmp_path / "alone.onnx")
    assert {(tmp_path / "out/new" / name).read_bytes() for name in good} == {(tmp_path / "alone.onnx").read_bytes()}


def test_folders_that_do_not_serve(tmp_path):
    assert "no .onnx file" in error_of(tmp_path, tmp_path / "out")
    assert "cannot make the folder" in error_of(fill(tmp_path, "a.onnx"), tmp_path / "a.onnx")


def test_a_hugging_face_cache_with_shared_data(tmp_path):
    snapshot, blobs = share_data(tmp_path / "snapshots/main/onnx", "weights.bin"), tmp_path / "blobs"
    blobs.mkdir()
    for index, file in enumerate(sorted(snapshot.iterdir())):
        file.rename(blobs / str(index))
        file.symlink_to(f"../../../blobs/{index}")
    run(tmp_path / "snapshots/main", tmp_path / "out")
    shutil.rmtree(blobs)
    assert files_in(tmp_path / "out/onnx") == ["a.onnx", "a.onnx.data", "b.onnx", "b.onnx.data"]
    assert_same(TAGGER, tmp_path / "out/onnx/b.onnx")


def test_the_output_may_be_inside_the_input_or_be_the_input(tmp_path):
    fill(tmp_path, "a.onnx", "sub/b.onnx")
    for _ in range(2):
        assert statuses(tmp_path, f"{tmp_path}/sub/out/") == {"a.onnx": "ok", "sub/b.onnx": "ok"}
    run(tmp_path, tmp_path)
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "sub/out/a.onnx").read_bytes()


def test_one_models_output_never_replaces_another_or_its_weights(tmp_path):
    shared = share_data(tmp_path / "shared", "a.onnx.data")
    assert statuses(shared, shared, status=1) == {"a.onnx": "failed", "b.onnx": "ok"}
    assert statuses(shared, shared) == {"a.onnx": "ok", "b.onnx": "ok"}
    for name in "ab":
        assert_same(TAGGER, shared / f"{name}.onnx")

    nested = fill(tmp_path / "in", "a.onnx", "in/a.onnx")
    assert statuses(nested, tmp_path, status=1) == {"a.onnx": "ok", "in/a.onnx": "failed"}
    assert (nested / "a.onnx").read_bytes() == TAGGER.read_bytes()


def test_a_dry_run_and_inspection_write_nothing(tmp_path):
    fill(tmp_path, "a.onnx", "b.onnx")
    assert "2 models: 2 ok. From" in run(tmp_path).stdout
    assert "2 models: 2 ok." in run(tmp_path, "--inspect").stdout
    assert "warning: a.onnx: --keep-nodes" in run(tmp_path, "--keep-nodes", "elsewhere").stderr
    assert files_in(tmp_path) == ["a.onnx", "b.onnx"]


def test_skip_existing(tmp_path):
    source, out = fill(tmp_path / "in", "a.onnx", "b.onnx"), fill(tmp_path / "out", "a.onnx")
    assert statuses(source, out, "--skip-existing") == {"a.onnx": "skipped", "b.onnx": "ok"}
    assert "Skipped" in run(TAGGER, out / "a.onnx", "--skip-existing").stdout
    assert (out / "a.onnx").read_bytes() == TAGGER.read_bytes()


def test_a_long_run_shows_progress_and_resumes_after_ctrl_c(tmp_path):
    names = [f"{index:03}.onnx" for index in range(200)]
    source, out = fill(tmp_path / "in", *names), tmp_path / "out"
    with subprocess.Popen(
        [BINARY, source, out, "--model-check", "--jobs", "2"],
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(out.glob("*.onnx")):
            time.sleep(0.001)
        os.killpg(process.pid, signal.SIGSTOP)  # So that it takes a second on any machine.
        time.sleep(1.1)
        os.killpg(process.pid, signal.SIGCONT)
        progress = process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)
        process.stderr.read()
    assert re.search(r"\d+ of 200 models done", progress)
    assert process.returncode == -signal.SIGINT
    done = files_in(out)
    assert set() < set(done) < set(names)
    assert list(statuses(source, out, "--skip-existing").values()).count("skipped") == len(done)
    assert len({(out / name).read_bytes() for name in names}) == 1


def test_the_documented_gnu_parallel_command(tmp_path):
    program("parallel")
    (command,) = re.findall(r"```sh\n([^`]*\| *\n? *parallel [^`]*)```", (ROOT / "docs/zoos-and-ci.md").read_text())
    fill(tmp_path / "zoo", "a.onnx", "it's/b $c.ONNX")
    environment = {**os.environ, "PATH": f"{BINARY.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    subprocess.run(["bash", "-euc", command], cwd=tmp_path, env=environment, check=True)
    assert files_in(tmp_path / "slim") == ["a.onnx", "it's/b $c.ONNX"]
    assert op_counts(tmp_path / "slim/a.onnx").total() < op_counts(TAGGER).total()


def test_actionlint_accepts_the_workflow_and_the_action(tmp_path):
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    subprocess.run([program("actionlint")], cwd=tmp_path, check=True)


def act(folder, step="run", **inputs):
    """Runs the Action's script as a runner does; returns the process, its outputs and the job summary."""
    variables = re.findall(r"(INPUT_\w+): \$\{\{ inputs\.([\w-]+) ", (ROOT / "action.yml").read_text())
    inputs["command"] = BINARY
    files = {name: folder / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    for file in files.values():
        file.write_text("")
    environment = {variable: inputs.get(name.replace("-", "_"), "") for variable, name in variables}
    environment |= {**files, "RUNNER_TEMP": folder, "PATH": os.environ["PATH"]}
    result = subprocess.run(
        [ROOT / "scripts/action", step], cwd=folder, env=environment, capture_output=True, text=True
    )
    outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
    return result, outputs, files["GITHUB_STEP_SUMMARY"].read_text()


def test_the_actions_script(tmp_path):
    out = "$(touch x) out"
    result, outputs, summary = act(
        tmp_path, path=ROOT / "models", output=out, flags="--html 'a $b.html'\n--model-check"
    )
    assert result.returncode == 0, result.stdout
    assert files_in(tmp_path / out) == [sample.name for sample in SAMPLES]
    assert (tmp_path / "a $b.html").exists()
    assert summary.count("ok, checked") == json.loads((tmp_path / outputs["report"]).read_text())["totals"]["ok"] == 3

    assert act(tmp_path, path=out, fail_if_reducible="true")[0].returncode == 0
    for inputs, message in [({"fail_if_reducible": "true"}, "would take it"), ({"forbid_ops": "If\nGRU"}, "1 GRU")]:
        result, _, summary = act(tmp_path, path=TAGGER, **inputs)
        assert result.returncode == 1
        assert message in summary
    assert re.fullmatch(r"onnxslim-cpp-\w+-[0-9a-f]{64}", act(tmp_path, "key")[1]["key"])
