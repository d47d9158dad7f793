"""A picture of a replay: accuracy over time, with the drift events marked."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from ngg_stream.study.replay import BATCH, Scoreboard

_WINDOWS = 50


def figure(scores: Scoreboard, title: str) -> Figure:
    totals = np.concatenate([[0], np.frombuffer(scores.right, np.uint8).cumsum(dtype=np.int64)])
    posts = len(scores.right)
    window = max(posts // _WINDOWS // BATCH, 1) * BATCH
    ends = np.unique(np.linspace(min(BATCH, posts), posts, 1000).astype(int))
    starts = np.maximum(ends - window, 0)

    figure = Figure(figsize=(9, 4), dpi=130, layout="constrained")
    axes = figure.add_subplot()
    recent = (totals[ends] - totals[starts]) / (ends - starts)
    axes.plot(ends, recent, linewidth=1.3, label=f"last {window:,} posts")
    axes.plot(ends, totals[ends] / ends, color="0.45", linewidth=1, label="all so far")
    if scores.drift_events:
        axes.vlines(scores.drift_events, 0, 1, "tab:red", "dashed", label="drift event", lw=1)
    axes.set_title(title, loc="left", parse_math=False)
    axes.set(xlabel="posts", ylabel="accuracy", xlim=(0, posts), ylim=(0, 1.01))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.9")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
