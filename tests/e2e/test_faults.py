"""Whatever strikes and whenever, OUT is afterwards the old model or the new, whole. See tests/faults/faults.cpp."""

import contextlib
import ctypes
import itertools
import os
import resource
import shutil
import signal
import subprocess

import pytest

from files import mark_of, names_in, save_external, snapshot, weighted
from support import BINARY, error_of, run, save

FAULTS = BINARY.parent / "libfaults.so"
OLD, NEW, OTHER = 1, 2, 3


def fault(kind, step, **more):
    return {**os.environ, "LD_PRELOAD": str(FAULTS), "FAULT": kind, "FAULT_AT": str(step), **more}


def put(mark, path, external):
    path.parent.mkdir(exist_ok=True)
    return save_external(weighted(mark), path) if external else save(weighted(mark), path)


def paused_at(step, *arguments):
    """The tool, stopped before that step, or None if it finishes in fewer."""
    process = subprocess.Popen(
        [BINARY, *arguments, "--quiet"], env=fault("pause", step), stderr=subprocess.PIPE, text=True
    )
    if os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED:
        return process
    assert finish(process) == (0, "")
    return None


def finish(process):
    process.send_signal(signal.SIGCONT)
    errors = process.communicate(timeout=60)[1]
    return process.returncode, errors


@pytest.mark.parametrize("drive", [{}, {"FAULT_NO_LINKS": "1"}], ids=["links", "no_links"])
@pytest.mark.parametrize("kind", ["kill", "full"])
@pytest.mark.parametrize("place", ["new", "replacing", "in_place"])
@pytest.mark.parametrize("external", [False, True], ids=["inline", "external"])
def test_fault_at_every_step(external, place, kind, drive, tmp_path):
    folder = tmp_path / "out"
    target = folder / "model.onnx"
    source = target if place == "in_place" else put(NEW, tmp_path / "in.onnx", external)
    statuses = []
    for step in range(1, 32):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if place != "new":
            put(NEW if place == "in_place" else OLD, target, external)
        before = snapshot(folder)
        result = run(source, target, "--quiet", env=fault(kind, step, **drive), status=None)
        statuses.append(result.returncode)
        if result.returncode == 0:
            assert mark_of(target) == NEW
            assert names_in(folder) == ["model.onnx", "model.onnx.data"][: 1 + external]
            if kind == "kill":
                break
        elif kind == "kill":
            assert result.returncode == -signal.SIGKILL
            assert mark_of(target) in (OLD, NEW) if place != "new" else not target.exists()
        else:
            assert result.returncode == 1
            assert "No space left" in result.stderr
            assert snapshot(folder) == before or ("is complete" in result.stderr and mark_of(target) == NEW)
    assert statuses[0] != 0
    assert statuses[-1] == 0


def test_kill_while_writing_leaves_no_trace(tmp_path):
    run(put(NEW, tmp_path / "in/in.onnx", True), tmp_path / "out.onnx", env=fault("kill", 3), status=-signal.SIGKILL)
    assert names_in(tmp_path) == ["in"]


@pytest.mark.parametrize("external", [False, True], ids=["inline", "external"])
def test_two_runs_onto_one_output(external, tmp_path):
    first, second = put(NEW, tmp_path / "a.onnx", True), put(OTHER, tmp_path / "b.onnx", external)
    target = tmp_path / "out/model.onnx"
    for step in itertools.count(1):
        shutil.rmtree(target.parent, ignore_errors=True)
        if not (paused := paused_at(step, first, put(OLD, target, True))):
            break
        rival = subprocess.Popen([BINARY, second, target, "--quiet"], stderr=subprocess.PIPE, text=True)
        with contextlib.suppress(subprocess.TimeoutExpired):  # It waits if the other has the lock.
            rival.wait(0.1)
        assert finish(paused) == finish(rival) == (0, "")
        assert mark_of(target) in (NEW, OTHER)
        assert names_in(target.parent) == ["model.onnx", "model.onnx.data"]
    assert step > 10


@pytest.mark.parametrize("change", ["truncated", "rewritten"])
@pytest.mark.parametrize("external", [False, True], ids=["inline", "external"])
def test_input_changes_during_the_run(external, change, tmp_path):
    source, target = put(NEW, tmp_path / "in.onnx", external), put(OLD, tmp_path / "out/model.onnx", external)
    weights = tmp_path / "in.onnx.data" if external else source
    os.utime(weights, (0, 0))
    before = snapshot(target.parent)
    paused = paused_at(1, source, target)
    weights.write_bytes(bytes(100 if change == "truncated" else weights.stat().st_size))
    status, errors = finish(paused)
    assert status == 1
    assert "changed while it was being read" in errors
    assert snapshot(target.parent) == before


def test_input_is_deleted_during_the_run(tmp_path):
    paused = paused_at(1, put(NEW, tmp_path / "in/in.onnx", True), tmp_path / "out.onnx")
    shutil.rmtree(tmp_path / "in")
    assert finish(paused) == (0, "")
    assert mark_of(tmp_path / "out.onnx") == NEW


def obey_permissions():
    """Takes away root's right to write anywhere. It fails harmlessly for anyone else."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


@pytest.mark.parametrize("locked", ["out", "out/model.onnx", "out/model.onnx.data"])
def test_read_only_output(locked, tmp_path):
    source, target = put(NEW, tmp_path / "in.onnx", True), put(OLD, tmp_path / "out/model.onnx", True)
    before = snapshot(tmp_path)
    (tmp_path / locked).chmod(0o555)
    assert "Permission denied" in error_of(source, target, preexec_fn=obey_permissions)
    assert snapshot(tmp_path) == before


def test_output_cannot_be_written(tmp_path):
    source = put(NEW, tmp_path / "in.onnx", False)
    assert "No such file" in error_of(source, tmp_path / "missing/out.onnx")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))  # noqa: E731
    assert "File too large" in error_of(source, tmp_path / "out.onnx", preexec_fn=limit)
    assert names_in(tmp_path) == ["in.onnx"]


def test_replacing_keeps_permissions_and_links(tmp_path):
    target = put(OLD, tmp_path / "real.onnx", False)
    target.chmod(0o640)
    (tmp_path / "link.onnx").symlink_to("real.onnx")
    run(put(NEW, tmp_path / "in.onnx", False), tmp_path / "link.onnx")
    assert (tmp_path / "link.onnx").is_symlink()
    assert (mark_of(target), target.stat().st_mode & 0o777) == (NEW, 0o640)
