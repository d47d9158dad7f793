"""Does the order of the training posts, or their repetition, or their scarcity, matter?

python -m benchmarks.robustness CORPORA [--corpus NAME]...

Prints micro-F1 on the test split, from title and text alone. "Streamed" feeds the learner 500
posts at a time and retrains when its schedule says, with a last retraining once feedback pauses.
"""

import random
from collections import Counter
from pathlib import Path

import click

from benchmarks.corpora import Split, corpus_names, load_corpus
from benchmarks.quality import our_quality, text_alone
from ngg_stream.cli.terminal import write_table


def rearranged(split: Split, places: list[int]) -> Split:
    return Split([split.posts[at] for at in places], [split.labels[at] for at in places])


def arrangements(train: Split) -> dict[str, Split]:
    chance = random.Random(0)
    shuffled = chance.sample(range(len(train.posts)), len(train.posts))
    # As with retweets, a few posts come very often.
    repeats = [at for at in shuffled for _ in range(min(int(chance.paretovariate(1.2)), 500))]
    chance.shuffle(repeats)
    return {
        "shuffled": rearranged(train, shuffled),
        "sorted": rearranged(train, sorted(shuffled, key=train.labels.__getitem__)),
        "repeats": rearranged(train, repeats),
    }


def five_a_label(train: Split) -> Split:
    seen: Counter[tuple[str, ...]] = Counter()
    places = []
    for at, labels in enumerate(train.labels):
        seen[labels] += 1
        if len(labels) == 1 and seen[labels] <= 5:
            places.append(at)
    return rearranged(train, places)


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--corpus", "names", multiple=True, help="Only this one. May be repeated.")
def main(corpora: Path, names: tuple[str, ...]) -> None:
    rows = []
    for name in names or corpus_names(corpora):
        corpus = load_corpus(corpora, name)
        test, orders = text_alone(corpus.test), arrangements(text_alone(corpus.train))
        found = [our_quality(t, test, streamed=s) for s in (False, True) for t in orders.values()]
        found.append(our_quality(five_a_label(orders["shuffled"]), test))
        rows.append([name, *(f"{100 * quality.micro_f1:.1f}" for quality in found)])
    write_table(["corpus", *orders, *(f"streamed {name}" for name in orders), "5 a label"], rows)


if __name__ == "__main__":
    main()
