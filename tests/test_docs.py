"""Every Python block in the manual runs as written, and every example gives the right answer."""

import math
import re
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import assert_close

import oddsocks as od

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
QUICK_PAGES = {"README.md", "data.md", "migrating.md", "socks.md"}
FARTHEST_TRUTH = 3  # posterior sds from the mean. The truth is like one draw of a right posterior


class Row(NamedTuple):
    """Of a posterior's table."""

    mean: float
    sd: float
    ess: float = math.inf  # an exact posterior prints none


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example"])


def run(code, name, namespace):
    """It must give the warnings that its `# warns: <words>` comments announce, and no others."""
    if "od.learn_" in code:
        pytest.importorskip("torch")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", od.SamplingWarning)
        exec(compile(code, name, "exec"), namespace)
    given = [str(each.message) for each in caught if each.category is od.SamplingWarning]
    announced = re.findall(r"# warns: (.*)", code)
    assert len(given) == len(announced), given
    for words, message in zip(announced, given, strict=True):
        assert words in message


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=() if page.name in QUICK_PAGES else pytest.mark.slow)
        for page in PAGES
        if blocks(page, "python")
    ],
)
def test_page(page, capsys):
    namespace = {"__name__": "page"}
    for code in blocks(page, "python"):
        run(code, page.name, namespace)
    printed = capsys.readouterr().out
    for shown in blocks(page, "text"):
        assert shown in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def run_example(name):
    """Returns its variables."""
    path, namespace = ROOT / "examples" / f"{name}.py", {"__name__": "__main__"}
    run(path.read_text("utf-8"), str(path), namespace)
    return namespace


def rows_of(name, printed):
    """A parameter's row in each table that was printed."""
    rows = []
    for line in re.findall(rf"^{name} +(.*)", printed, re.M):
        cells = [float(cell.replace(",", "")) for cell in line.split()]
        mean, sd, _low, _median, _high, *diagnostics = cells
        rows.append(Row(mean, sd, *diagnostics[:1]))
    return rows


def assert_finds_truth(example, name, row, widest):
    """`widest` is the share of the prior's sd that may be left, since the prior holds truth too."""
    assert abs(row.mean - example["truth"][name]) < FARTHEST_TRUTH * row.sd, name
    assert row.sd < widest * example["prior"][name].std(), name


def assert_prints_truth(example, printed, names, widest, fits=1):
    for name in names:
        rows = rows_of(name, printed)
        assert len(rows) == fits
        for row in rows:
            assert_finds_truth(example, name, row, widest)


def test_every_example_has_a_test():
    for path in ROOT.glob("examples/*.py"):
        assert f"test_example_{path.stem}" in globals()


def test_example_socks(capsys):
    run_example("socks")
    rows = rows_of("n_pairs", capsys.readouterr().out)
    assert len(rows) == 4
    rounding = 0.01 / math.sqrt(12)  # the sd of the error of printing two decimals
    for row in rows:
        # Both means are by summation. The near miss is that of `rounding="floor"`.
        stderr = math.hypot(row.sd / math.sqrt(row.ess), rounding)
        assert_close(row.mean, 20.1361, stderr, near_miss=19.7732)


@pytest.mark.slow
def test_example_own_model(capsys):
    example = run_example("own_model")
    assert_prints_truth(example, capsys.readouterr().out, example["truth"], widest=0.3)


@pytest.mark.slow
def test_example_outbreak(capsys):
    example = run_example("outbreak")
    assert_prints_truth(example, capsys.readouterr().out, example["truth"], widest=0.1, fits=2)


@pytest.mark.slow
def test_example_forecast(capsys):
    example = run_example("forecast")
    free = ["beta_school", "beta_town", "closure"]
    assert_prints_truth(example, capsys.readouterr().out, free, widest=0.6)

    totals, actual = example["forecast"].sum(axis=1), example["table"]["actual"].sum()
    assert abs(totals.mean() - actual) < FARTHEST_TRUTH * totals.std()
    assert totals.std() < 0.5 * actual


@pytest.mark.slow
def test_example_recurrent():
    example = run_example("recurrent")
    raw, *with_networks = example["fits"].values()
    assert len(with_networks) == 3
    for name in example["truth"]:
        assert_finds_truth(example, name, Row(raw.mean(name), raw.sd(name)), widest=0.7)
        for post in with_networks:
            assert_finds_truth(example, name, Row(post.mean(name), post.sd(name)), widest=0.3)
            assert post.sd(name) < raw.sd(name)
