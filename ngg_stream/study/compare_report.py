"""The HTML report of a comparison: the paper's Tables 5 to 7 and Figure 3."""

from pathlib import Path

from matplotlib.figure import Figure

from ngg_stream.study.compare import DEFAULT, Comparison
from ngg_stream.study.compare_tables import accuracies, summary, training_times
from ngg_stream.study.report import Heading, Paragraph, Part, Plot, Table, write_report

_CAPTION = (
    "Processor time to train the SVM on ready features. The default model's time is for all of "
    "its training, from the text."
)


def write_comparison(found: Comparison, name: str, path: Path) -> None:
    parts: list[Part] = [
        Paragraph(" ".join(summary(found))),
        Heading("Accuracy and features"),
        Table(*accuracies(found)),
        Heading("Training time"),
        Plot(_training_plot(found), _CAPTION),
        Table(*training_times(found)),
    ]
    write_report(path, f"Representations compared on {name}", parts)


def _training_plot(found: Comparison) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    for result in found.results:
        style = "k-s" if result.name == DEFAULT else "-o" if "graphs" in result.name else "--^"
        times = result.training_seconds
        axes.plot(list(times), list(times.values()), style, label=result.name, markersize=4)
    axes.set(xlabel="training posts", ylabel="seconds", yscale="log")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
