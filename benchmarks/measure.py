"""Runs each tool on a case, as a whole process."""

import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.referee import Reference, assert_right, in_child, reference
from benchmarks.tools import OURS, Case, command
from equivalence import op_counts

MOST_RUNS = 7
LEAST_RUNS = {OURS: 3, "cp": 3}  # The first run on a large file also pays for memory that nothing has touched yet.
ENOUGH_SECONDS = 1.5


@dataclass
class Row:
    case: str
    tool: str
    seconds: float
    peak_mib: float
    verdict: str  # right, wrong, unchecked, failed or timed out
    input_mb: float
    output_mb: float | None = None
    nodes: int | None = None

    @property
    def finished(self) -> bool:
        return self.verdict not in ("failed", "timed out")


def megabytes(folder: Path, pattern: str = "*") -> float:
    files = (file for path in folder.glob(pattern) for file in (path, *path.rglob("*")))
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def run_once(arguments: list[str], folder: Path, limit: float) -> tuple[int, float, float]:
    """Exit status, seconds and peak MiB of a command that writes into an empty `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    launch = [sys.executable, "-SI", str(Path(__file__).with_name("launch.py")), str(limit), *arguments]
    result = subprocess.run(launch, capture_output=True, text=True, errors="replace", check=True, cwd=folder)
    status, seconds, peak = result.stdout.split()
    inner = re.search(r"seconds in the call: (\S+)", result.stderr)
    return int(status), float(inner[1] if inner else seconds), int(peak) / 1024


def count_nodes(target: Path) -> int:
    return op_counts(target).total()


def verdict_on(target: Path, expected: Reference) -> str:
    try:
        in_child(assert_right, target, expected)
    except Exception:
        return "wrong"
    return "right"


def measure(case: Case, feeds: list[dict[str, Any]], scratch: Path, limit: float) -> Iterator[Row]:
    expected: Reference = []
    if case.is_checked:
        with suppress(Exception):  # The runtime cannot run the original, so the results stay unchecked.
            expected = in_child(reference, case.source, feeds)
    size = megabytes(case.source.parent, case.source.name) + megabytes(case.source.parent, f"{case.source.name}?data")
    folder = scratch / "output"
    target = folder / case.source.name
    for tool in case.tools:
        runs = [run_once(command(tool, case, target), folder, limit)]
        while len(runs) < (MOST_RUNS if sum(run[1] for run in runs) < ENOUGH_SECONDS else LEAST_RUNS.get(tool, 1)):
            runs.append(run_once(command(tool, case, target), folder, limit))
        statuses, times, peaks = zip(*runs, strict=True)
        row = Row(case.name, tool, statistics.median(times), max(peaks), "unchecked", size)
        if any(statuses):
            row.verdict = "timed out" if row.seconds >= limit else "failed"
        elif target.exists():
            row.output_mb = megabytes(folder)
            row.nodes = in_child(count_nodes, target) if target.is_file() else None
            if expected and tool != "cp":
                row.verdict = verdict_on(target, expected)
        shutil.rmtree(folder)
        yield row
