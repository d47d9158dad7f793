"""The n-gram graph paper's studies of a corpus: compare and profile."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ngg_stream.cli.options import DATA, command, json_option
from ngg_stream.cli.progress import progress_bar, reading
from ngg_stream.cli.reports import report_option
from ngg_stream.cli.terminal import Skips, write, write_json, write_table
from ngg_stream.corpus.layout import Layout
from ngg_stream.records.types import Feedback

if TYPE_CHECKING:
    from ngg_stream.study.profile import Profile


@command(layout=Layout)
@click.argument("data", type=DATA)
@json_option
@report_option
@click.option("--sample", type=click.IntRange(1), metavar="N", help="Use N posts, drawn at random.")
@click.option(
    "--folds", type=click.IntRange(2), default=10, show_default=True, metavar="N", help="Folds."
)
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    metavar="N",
    help="Time each size of sample this often.",
)
@click.option(
    "--min-frequency",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="X",
    help="Bags keep tokens that more than this share of posts have: 0.01, or 0.001 if raw.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="Of the sample, the folds and the halves.",
)
def compare(
    data: Path,
    as_json: bool,
    report: Path | None,
    sample: int | None,
    folds: int,
    repeats: int,
    min_frequency: float | None,
    seed: int,
    layout: Layout,
) -> None:
    """Compare term vectors, n-grams and n-gram graphs.

    Cross-validates each under naive Bayes and a linear SVM, as the n-gram graph paper does,
    beside the default model. That is hundreds of fits: on a large file, start with --sample.
    """
    from ngg_stream.study import compare as study
    from ngg_stream.study.compare_tables import accuracies, summary, training_times

    rows = list(_rows(data, layout))
    protocol = study.Protocol(folds, repeats, sample, min_frequency, seed)
    with progress_bar("Comparing") as show:
        found = study.compare(rows, protocol, lambda name: show(None, name))
    if as_json:
        write_json(found)
    else:
        write("".join(f"{line}\n" for line in summary(found)).encode())
        for table in (accuracies(found), training_times(found)):
            write(b"\n")
            write_table(*table)
    if report:
        from ngg_stream.study.compare_report import write_comparison

        write_comparison(found, data.name, report)


@command(layout=Layout)
@click.argument("data", type=DATA)
@json_option
def profile(data: Path, as_json: bool, layout: Layout) -> None:
    """Describe a file of labelled posts.

    Shows its labels, sizes and special notation, whether it reads as curated, semi-curated or
    raw, and its duplicates and conflicting labels.
    """
    from ngg_stream.study import profile as study

    found = study.profile(_rows(data, layout))
    if as_json:
        write_json(found)
    else:
        _write_profile(found)


def _rows(data: Path, layout: Layout) -> Iterator[Feedback]:
    from ngg_stream.corpus.reading import example_batches

    with Skips() as skip, reading("Reading", data, example_batches(data, layout, skip)) as batches:
        for batch in batches:
            yield from batch.records


def _write_profile(found: "Profile") -> None:
    posts, tokens = found.posts, sum(own.count for own in found.tokens.values())
    in_tokens = sum(own.characters for own in found.tokens.values())
    write_table(
        [],
        [
            ["reads as", found.kind],
            ["posts", f"{posts:,}"],
            ["labels", f"{len(found.classes):,}"],
            ["posts with no label", f"{found.unlabelled:,}"],
            ["posts with several labels", f"{found.multilabel:,}"],
            ["characters", f"{found.characters:,}"],
            ["characters a post", f"{found.characters / posts:,.1f}"],
            ["tokens", f"{tokens:,}"],
            ["tokens a post", f"{tokens / posts:,.1f}"],
            ["characters a token", f"{in_tokens / max(tokens, 1):.2f}"],
            ["duplicate posts", f"{found.duplicates:,}"],
            ["texts with conflicting labels", f"{found.conflicting_texts:,}"],
            ["posts with those texts", f"{found.conflicting_posts:,}"],
        ],
    )
    labels = [[name, f"{n:,}", f"{n / posts:.2%}"] for name, n in found.classes.items()]
    notation = [
        [name, f"{own.count:,}", f"{own.count / tokens:.2%}", f"{own.characters / own.count:.2f}"]
        for name, own in found.tokens.items()
        if own.count
    ]
    conflicts = [
        [", ".join(each.labels), f"{each.posts:,}", ", ".join(each.first_ids)]
        for each in found.conflicts
    ]
    for header, rows in (
        (["label", "posts", "share"], labels),
        (["kind of token", "tokens", "share", "length"], notation),
        (["conflicting labels", "posts", "first ids"], conflicts),
    ):
        if rows:
            write(b"\n")
            write_table(header, rows)


COMMANDS = [compare, profile]
