"""The tables and the chart."""

import os
import platform
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from benchmarks.measure import Row
from benchmarks.tools import OURS, PEERS, TOOLS

LARGE_MB = 50
COLOURS = dict(zip(TOOLS, ("#d1462f", "#222222", "#2f6fb3", "#3a9b6e", "#8a63b8", "#c9962b"), strict=True))
MARKERS = dict(zip(TOOLS, "o|s^vD", strict=True))


def table(*lines: list[str]) -> str:
    header, *body = lines
    cells = [header, ["---"] * len(header), *body]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in cells) + "\n"


def details(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        size = "" if row.output_mb is None else f"{row.output_mb:.2f}"
        figures = [f"{row.seconds:.3f}", f"{row.peak_mib:.0f}", str(row.nodes or ""), size]
        return [row.case, row.tool, *figures, "" if row.tool == "cp" else row.verdict]

    return table(["model", "tool", "seconds", "peak MiB", "nodes", "MB", "result"], *map(cells, rows))


def mean(values: list[float], digits: int) -> str:
    return f"{geometric_mean(values):.{digits}f}" if values else ""


def summary(rows: list[Row]) -> str:
    """Geometric means. A ratio is the tool's figure over ours, on the models that both finished."""
    ours = {row.case: row for row in rows if row.tool == OURS and row.finished}
    lines = [["tool", "right", "seconds", "time ratio", "lowest", f"memory ratio over {LARGE_MB} MB", "node ratio"]]
    for tool in dict.fromkeys(row.tool for row in rows):
        tried = [row for row in rows if row.tool == tool]
        pairs = [(row, ours[row.case]) for row in tried if row.finished and row.case in ours]
        times = [row.seconds / our.seconds for row, our in pairs]
        memory = [row.peak_mib / our.peak_mib for row, our in pairs if row.input_mb > LARGE_MB]
        nodes = [row.nodes / our.nodes for row, our in pairs if row.nodes and our.nodes and row.verdict != "wrong"]
        right = "" if tool == "cp" else f"{sum(row.verdict == 'right' for row in tried)} of {len(tried)}"
        seconds = mean([row.seconds for row, _ in pairs], 3)
        lowest = f"{min(times):.2f}" if times else ""
        lines.append([tool, right, seconds, mean(times, 2), lowest, mean(memory, 1), mean(nodes, 2)])
    return table(*lines)


def setting() -> str:
    names = [line.split(": ")[1] for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line]
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores; {peers}.\n"


def draw_chart(rows: list[Row], path: Path) -> None:
    cases = list(dict.fromkeys(row.case for row in sorted(rows, key=lambda row: row.input_mb)))
    originals = {row.case: row.nodes for row in rows if row.tool == "cp" and row.nodes}
    figure = Figure(figsize=(11, 1.6 + 0.26 * len(cases)), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for tool in dict.fromkeys(row.tool for row in rows):
        shown = [row for row in rows if row.tool == tool and row.finished and row.verdict != "wrong"]
        series = (
            {row.case: row.seconds for row in shown},
            {row.case: row.peak_mib for row in shown},
            {row.case: 100 * row.nodes / originals[row.case] for row in shown if row.nodes and row.case in originals},
        )
        for panel, points in zip(panels, series, strict=True):
            heights = [cases.index(case) for case in points]
            style = {"color": COLOURS[tool], "marker": MARKERS[tool], "zorder": 3 if tool == OURS else 2}
            panel.scatter(list(points.values()), heights, s=28, label=tool, **style)
    for panel, label in zip(panels, ("seconds", "peak memory, MiB", "nodes left, %"), strict=True):
        panel.set(xlabel=label, xscale="linear" if panel is panels[2] else "log")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter("")
        panel.grid(color="#e8e8e8")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(cases)), cases, parse_math=False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(TOOLS), frameon=False)
    figure.savefig(path, dpi=120)
