"""Every Python block in the manual, and every example, runs as written."""

import re
import runpy
import sys
import warnings
from pathlib import Path

import pytest

import oddsocks as od

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example"])


def needs(code):
    if "od.learn_" in code:
        pytest.importorskip("torch")


def run_block(code, name, namespace):
    """It must give the warnings that its `# warns: <words>` comments announce, and no others."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", od.SamplingWarning)
        exec(compile(code, name, "exec"), namespace)
    given = [str(each.message) for each in caught if each.category is od.SamplingWarning]
    announced = re.findall(r"# warns: (.*)", code)
    assert len(given) == len(announced), given
    for words, message in zip(announced, given, strict=True):
        assert words in message


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_page(page, capsys):
    needs("\n".join(blocks(page, "python")))
    namespace = {"__name__": "page"}
    for code in blocks(page, "python"):
        run_block(code, page.name, namespace)
    printed = capsys.readouterr().out
    assert all(shown in printed for shown in blocks(page, "text"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(example, capsys):
    needs(example.read_text("utf-8"))
    runpy.run_path(str(example), run_name="__main__")
    assert re.search(r"\d\.\d", capsys.readouterr().out)
