"""The chart of ranking quality against search time."""

from pathlib import Path

from benchmarks.common import load
from benchmarks.tables import LIVE, PUBLISHED


def draw_chart(path: Path) -> None:
    import matplotlib.pyplot as plt

    quality, sizes = load("quality"), load("speed")
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    panels = (
        (left, "mean", "4076 tools", "Mean nDCG@10, seven sets"),
        (right, LIVE, "525 tools", "LiveMCPBench Recall@5"),
    )
    for axes, metric, size, title in panels:
        for system, ms in sizes[size]["search_ms"].items():
            if system in quality:
                axes.scatter(
                    ms, quality[system][metric], color="C0" if system.startswith("toolrank") else "grey"
                )
                axes.annotate(
                    system,
                    (ms, quality[system][metric]),
                    xytext=(5, 3),
                    textcoords="offset points",
                    fontsize=8,
                )
        axes.set(xscale="log", xlabel=f"Median search at {size}, ms", title=title)
        axes.margins(x=0.4, y=0.1)
    for system, score in PUBLISHED.items():
        right.axhline(score, color="C1", linestyle="--", linewidth=1)
        right.text(
            0.01,
            score + 0.2,
            f"{system} (published, no latency)",
            fontsize=8,
            transform=right.get_yaxis_transform(),
        )
    figure.savefig(path, dpi=110)
