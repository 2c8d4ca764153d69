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
LEAST_RUNS = {OURS: 5, "cp": 5}
ENOUGH_SECONDS = 1.5

Run = tuple[int, float, float]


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


def run_once(arguments: list[str], folder: Path, limit: float) -> Run:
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


def needs_another(tool: str, runs: list[Run]) -> bool:
    is_quick = sum(seconds for _, seconds, _ in runs) < ENOUGH_SECONDS
    return len(runs) < (MOST_RUNS if is_quick else LEAST_RUNS.get(tool, 1))


def examine(row: Row, target: Path, expected: Reference) -> None:
    row.output_mb = megabytes(target.parent)
    row.nodes = in_child(count_nodes, target) if target.is_file() else None
    if expected and row.tool != "cp":
        row.verdict = verdict_on(target, expected)


def measure(case: Case, feeds: list[dict[str, Any]], scratch: Path, limit: float) -> Iterator[Row]:
    expected: Reference = []
    if case.is_checked:
        with suppress(Exception):  # The runtime cannot run the original, so the results stay unchecked.
            expected = in_child(reference, case.source, feeds)
    size = megabytes(case.source.parent, case.source.name) + megabytes(case.source.parent, f"{case.source.name}?data")
    folder = scratch / "output"
    target = folder / case.source.name
    rows = {tool: Row(case.name, tool, 0, 0, "unchecked", size) for tool in case.tools}
    runs: dict[str, list[Run]] = {tool: [] for tool in case.tools}
    # In turns, so that no tool alone pays for memory that nothing has touched yet.
    while due := [tool for tool in case.tools if needs_another(tool, runs[tool])]:
        for tool in due:
            status, seconds, peak = run_once(command(tool, case, target), folder, limit)
            runs[tool].append((status, seconds, peak))
            if status:
                rows[tool].verdict = "timed out" if seconds >= limit else "failed"
            elif len(runs[tool]) == 1 and target.exists():
                examine(rows[tool], target, expected)
    shutil.rmtree(folder, ignore_errors=True)
    for tool, row in rows.items():
        _, times, peaks = zip(*runs[tool], strict=True)
        row.seconds, row.peak_mib = statistics.median(times), max(peaks)
        yield row
