"""Draws the comparison. It runs in mem0's environment, which has matplotlib."""

import json
import sys

import matplotlib

matplotlib.use("svg")
from matplotlib import pyplot


def main():
    rows = json.load(sys.stdin)
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "memgov", "font.size": 9})
    figure, panels = pyplot.subplots(len(rows), figsize=(7, 0.95 * len(rows)), layout="constrained")
    for panel, (title, (memgov, mem0)) in zip(panels, rows.items(), strict=True):
        bars = panel.barh(["mem0", "memgov"], [mem0, memgov], color=["#9aa0a6", "#206bc4"])
        panel.bar_label(
            bars, [f"{v:,.0f}" if v >= 100 else f"{v:.3g}" for v in bars.datavalues], padding=3
        )
        panel.set_title(title, loc="left", fontsize=9)
        panel.set(xticks=[], xlim=(0, 1.1 * max(memgov, mem0)))
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(sys.argv[1], metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
