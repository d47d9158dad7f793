"""The evaluate command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ngg_stream.cli.files import load_model, model_to_use
from ngg_stream.cli.options import DATA, command, json_option
from ngg_stream.cli.progress import reading
from ngg_stream.cli.terminal import Skips, write, write_json, write_table
from ngg_stream.corpus.layout import Layout
from ngg_stream.settings.model import Labelling

if TYPE_CHECKING:
    from ngg_stream.study.evaluation import Quality


@command(labelling=Labelling, layout=Layout)
@click.argument("data", type=DATA)
@model_to_use
@json_option
def evaluate(data: Path, model: Path, as_json: bool, labelling: Labelling, layout: Layout) -> None:
    """Score a model on labelled posts.

    Gives precision, recall and F1 for each label, and overall scores. An abstention counts as a
    miss. Use posts that the model has not learned.
    """
    from ngg_stream.corpus.reading import example_batches
    from ngg_stream.study.evaluation import evaluate_labeller

    labeller = load_model(model, labelling)
    with Skips() as skip, reading("Evaluating", data, example_batches(data, layout, skip)) as rows:
        quality = evaluate_labeller(labeller, labelling, rows, skip)
    if as_json:
        write_json(quality)
    else:
        _write_quality(quality)


def _write_quality(quality: "Quality") -> None:
    write_table(
        ["label", "precision", "recall", "F1", "posts"],
        (
            [name, f"{q.precision:.1%}", f"{q.recall:.1%}", f"{q.f1:.1%}", f"{q.support:,}"]
            for name, q in quality.labels.items()
        ),
    )
    write(b"\n")
    write_table(
        [],
        [
            ["posts", f"{quality.posts:,}"],
            ["micro-F1", f"{quality.micro_f1:.1%}"],
            ["macro-F1", f"{quality.macro_f1:.1%}"],
            ["exact matches" if quality.multilabel else "accuracy", f"{quality.accuracy:.1%}"],
            ["abstentions", f"{quality.abstention_rate:.1%}"],
            ["calibration error", f"{quality.expected_calibration_error:.3f}"],
        ],
    )
