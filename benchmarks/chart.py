"""The headline chart: each job that is meant to beat a baseline, beside all of its baselines."""

from pathlib import Path
from textwrap import fill

from matplotlib.figure import Figure
from measure import Row, figure

MET, MISSED, PLAIN, INK = "#2b7bba", "#d9822b", "#b9c6d2", "#222222"


def draw(rows: list[Row], about: dict[str, str], path: Path) -> None:
    ratios = [row for row in rows if row.measured and row.unit == "x" and not row.at_most]
    jobs = dict.fromkeys(row.job for row in ratios if (row.target or 0) > 1)
    if not jobs:
        path.unlink(missing_ok=True)
        return
    bars, ticks, y = [], {}, 0.0
    for job in jobs:
        group = [row for row in ratios if row.job == job]
        bars += [(y + i, row) for i, row in enumerate(group)]
        ticks[y] = fill(job, 48)
        y += len(group) + 0.5

    picture = Figure(figsize=(9, 1.2 + 0.21 * y), layout="constrained")
    axes = picture.subplots()
    for at, row in bars:
        colour = {True: MET, False: MISSED, None: PLAIN}[row.met]
        axes.barh(at, row.measured - 1, left=1, height=0.8, color=colour)
        if row.target:
            axes.vlines(row.target, at - 0.45, at + 0.45, color=INK, linewidth=1.4)
        end = max(row.measured, row.target or 1, 1)
        label = rf"$\bf{{{figure(row.measured).replace(',', '{,}')}\times}}$ {row.baseline}"
        axes.annotate(label, (end, at), (5, 0), textcoords="offset points", va="center", size=8.5)

    values = [row.measured for _, row in bars]
    axes.set(xscale="log", xlim=(min(1, 0.9 * min(values)), 12 * max(values)), ylim=(y - 0.7, -0.8))
    axes.set_yticks(list(ticks), list(ticks.values()), size=9)
    axes.xaxis.set_major_formatter(lambda value, _: rf"{figure(value)}$\times$")
    axes.tick_params(which="minor", bottom=False)
    axes.tick_params(left=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(
        f"Black marks are targets; orange falls short.\n{about['processor']}; {about['run']} run",
        size=8.5,
        color="#555555",
    )
    picture.suptitle("oddsocks against each baseline, measured in the same run", weight="bold")
    picture.savefig(path, dpi=150)
