"""Compares onnxslim-cpp with cp and with its peers from PyPI: time, peak memory, nodes, size and results."""

import argparse
import json
import os
import re
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks import report
from benchmarks.measure import Row, measure
from benchmarks.tools import ROOT, TOOLS, Case
from benchmarks.wide import Writer, wide_cases


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    inputs = parser.add_mutually_exclusive_group(required=True)
    inputs.add_argument("folder", nargs="?", type=Path, help="a folder of .onnx files")
    inputs.add_argument("--wide", action="store_true", help="generated models and flags; needs 22 GB of disk")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the models whose name matches")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS, help="only these tools")
    parser.add_argument("--limit", type=float, default=60, metavar="SECONDS", help="stop a tool after this long (60)")
    parser.add_argument("--out", type=Path, default=ROOT / "build/bench", help="where the results go (build/bench)")
    parser.add_argument(
        "--feeds",
        type=Path,
        metavar="JSON",
        help='inputs for the check, where guessed sizes do not do: {"MODEL": [{"INPUT": [2, 3], '
        '"IDS": {"shape": [1, 7], "high": 100}, "RATE": {"value": 16000}}]}',
    )
    arguments = parser.parse_args()
    if arguments.folder and not any(arguments.folder.glob("*.onnx")):
        parser.error(f"there is no .onnx file in {arguments.folder}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    feeds = json.loads(arguments.feeds.read_text()) if arguments.feeds else {}
    arguments.out.mkdir(parents=True, exist_ok=True)
    cases: list[tuple[Case, Writer | None]] = list(wide_cases())
    if arguments.folder:
        cases = [(Case(path.stem, path.absolute()), None) for path in sorted(arguments.folder.glob("*.onnx"))]
    rows: list[Row] = []
    for case, write in cases:
        if not re.search(arguments.only, case.name):
            continue
        with tempfile.TemporaryDirectory(dir=arguments.out.absolute()) as name:
            scratch, tools = Path(name), tuple(tool for tool in case.tools if tool in arguments.tools)
            case = replace(case, source=scratch / case.source, tools=tools)
            if write:
                write(case.source)
                os.sync()  # So that no tool waits for the input to reach the disk.
            for row in measure(case, feeds.get(case.name, []), scratch, arguments.limit):
                print(f"{row.case:32} {row.tool:13} {row.seconds:8.3f} s {row.peak_mib:6.0f} MiB", end="")
                print(f" {row.nodes or '-':>7} nodes  {row.verdict}", flush=True)
                rows.append(row)
    if not rows:
        raise SystemExit("error: --only and --tools leave nothing to run")

    headline = [report.setting()] if arguments.wide else [report.setting(), report.summary(rows)]
    (arguments.out / "results.md").write_text("\n".join([*headline, report.details(rows)]))
    (arguments.out / "results.json").write_text(json.dumps([asdict(row) for row in rows], indent=1))
    report.draw_chart(rows, arguments.out / "chart.png")
    print("", *headline, f"The tables and the chart are in {arguments.out}", sep="\n")


main()
