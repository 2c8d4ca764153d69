"""--json, --markdown, --html and the CSV, with plain and with hostile names."""

import csv
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from equivalence import op_counts
from support import ROOT, SAMPLES, error_of, parse, program, run

MARKUP = (
    """=1+1</td></details><script>document.title="hit"</script><img src=x> | `` [a](b) *c* @d &amp; "'\\| www.e.org"""
)
HOSTILE = MARKUP.encode() + b"\n\x1b[2J\x00\xff"
SHOWN = MARKUP + r"\n\x1b[2J\x00\xff"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.open, self.rows = [], [], [], []
        self.feed(html)
        assert self.open == []

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if tag != "meta":
            self.open.append(tag)
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.texts.append(data)
        if {"td", "th"} & set(self.open):
            self.rows[-1][-1] += data


@pytest.fixture
def hostile(tmp_path):
    """A folder with a model that has HOSTILE in every kind of name, and a broken file with markup in its own."""
    slot = {letter: letter * (len(HOSTILE) + 1) for letter in "XNTD"}
    text = '<ir_version: 8, opset_import: ["" : 17, "v" : 1]>'
    text += "g (float[{D}] {X}) => (float[2] y) {{ [{N}] y = v.{T}({X}) }}"
    content = parse(text.format(**slot)).SerializeToString()
    for letter, name in slot.items():
        content = content.replace(name.encode(), HOSTILE + letter.encode())
    folder = tmp_path / "zoo"
    folder.mkdir()
    (folder / "names.onnx").write_bytes(content)
    (folder / os.fsdecode(b"<img src=x>|`\n\xff.onnx")).write_text("no model")
    return folder


def markdown_page(text):
    command = [program("cmark-gfm"), "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough"]
    return Page(subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout)


def in_chromium(page, script=""):
    """The page's document after the script has run in it."""
    page.write_text(page.read_text().replace("</body>", f"<script>{script}</script></body>"))
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={page.parent}/profile"]
    command = [program("chromium"), *flags, "--dump-dom", page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=200).stdout


def keys_in(value):
    if isinstance(value, list):
        return set().union(*map(keys_in, value))
    if not isinstance(value, dict):
        return set()
    free = ("operators", "opsets", "phases", "rewrites")
    return set(value) | keys_in([list(item.values()) if key in free else item for key, item in value.items()])


def test_json_has_the_counts_and_is_documented(sample, tmp_path):
    out = tmp_path / "out.onnx"
    assert "Nodes" in run(sample, out, "--model-check", "--explain", "Add", "--json", tmp_path / "r.json").stdout
    document = json.loads((tmp_path / "r.json").read_text())
    (model,) = document["models"]
    assert (document["schema_version"], model["status"], model["output"]) == (1, "ok", str(out))
    for side, path in {"before": sample, "after": out}.items():
        assert (model[side]["operators"], model[side]["bytes"]) == (op_counts(path), path.stat().st_size)
        assert document["totals"][f"nodes_{side}"] == op_counts(path).total()
    assert sum(tally["steps"] for tally in model["rewrites"].values()) > 0
    assert keys_in(document) <= set(re.findall(r"`(\w+)`", (ROOT / "docs/reports.md").read_text()))


def test_a_failure_is_in_every_report():
    (model,) = json.loads(run("missing.onnx", "--json", "-", status=1).stdout)["models"]
    assert (model["status"], model["before"]) == ("failed", None)
    for flag in ("--markdown", "--html"):
        assert "No such file" in run("missing.onnx", flag, "-", status=1).stdout


@pytest.mark.parametrize("flag", ["--json", "--markdown", "--html"])
def test_a_report_that_cannot_be_written_stops_the_run(flag, tmp_path):
    assert "missing/report" in error_of(SAMPLES[0], tmp_path / "out.onnx", flag, tmp_path / "missing/report")
    assert not list(tmp_path.iterdir())


def test_markdown_has_a_row_for_each_model():
    page = markdown_page(run(ROOT / "models", "--markdown", "-").stdout)
    assert [row[:2] for row in page.rows[1:4]] == [[path.name, str(op_counts(path).total())] for path in SAMPLES]
    assert page.tags.count("details") == 3


def test_the_page_sorts_by_number_and_opens_a_model(tmp_path):
    for sample in SAMPLES:
        shutil.copy(sample, tmp_path)
    run(tmp_path, "--html", tmp_path / "r.html")
    assert not re.search(r"https?:|src=|<link", (tmp_path / "r.html").read_text())
    clicks = 'document.querySelectorAll("th button")[1].click(); document.querySelector("#overview a").click();'
    html = in_chromium(tmp_path / "r.html", clicks)
    by_size = sorted(SAMPLES, key=lambda path: op_counts(path).total())
    assert [row[0] for row in Page(html).rows[1:4]] == [path.name for path in by_size] != [p.name for p in SAMPLES]
    assert f'open=""><summary>{by_size[0].name}' in html


def test_hostile_names_in_the_terminal_and_json(hostile):
    result = run(hostile, "--verbose", status=1)
    assert f"Input {SHOWN}X" in result.stdout
    assert not re.search("[\x00\x1b\ufffd]", result.stdout + result.stderr)
    model = json.loads(run(hostile, "--json", "-", status=1).stdout)["models"][1]
    assert model["before"]["inputs"][0]["name"] == HOSTILE.decode(errors="replace") + "X"


def test_hostile_names_in_markdown(hostile):
    page = markdown_page(run(hostile, "--markdown", "-", status=1).stdout)
    assert not {"script", "img", "a", "em"} & set(page.tags)
    assert [f"Input {SHOWN}X", f"float[{SHOWN}D]", f"float[{SHOWN}D]", ""] in page.rows
    assert page.rows[1][0] == r"<img src=x>|`\n\xff.onnx"


def test_hostile_names_in_html(hostile, tmp_path):
    run(hostile, "--html", tmp_path / "r.html", status=1)
    page = Page((tmp_path / "r.html").read_text())
    assert (page.tags.count("script"), page.tags.count("img")) == (1, 0)
    assert {f"Input {SHOWN}X", f"v.{SHOWN}T"} <= set(page.texts)
    assert "<title>onnxslim-cpp report</title>" in in_chromium(tmp_path / "r.html")


def test_hostile_names_in_csv(hostile, tmp_path):
    run(hostile / "names.onnx", "--inspect", "--dump-to-disk", cwd=tmp_path)
    _, row = csv.reader((tmp_path / "names.onnx_model_info.csv").read_text().splitlines())
    assert row[:2] == [f"'{SHOWN}N", f"'{SHOWN}T"]
