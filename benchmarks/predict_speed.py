"""`NGramGraphClassifier.predict` beside fastText with word bigrams, batched, on one core each.

python -m benchmarks.predict_speed CORPORA [--corpus NAME]
"""

from pathlib import Path

import click

from benchmarks.corpora import load_corpus
from benchmarks.peers import FastText, prepare
from benchmarks.timing import print_speeds, time_in_turn
from ngg_stream import NGramGraphClassifier
from ngg_stream.errors import UsageError


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--corpus", "name", default="crisislex_t6", help="Reads CORPORA/NAME.jsonl.gz.")
@click.option("--rounds", type=click.IntRange(1), default=15)
@click.option("--learn", type=click.IntRange(1), help="Learn only this many posts, for a trial.")
def main(corpora: Path, name: str, rounds: int, learn: int | None) -> None:
    try:
        corpus = load_corpus(corpora, name)
    except UsageError as error:
        raise click.ClickException(str(error)) from None
    train, texts = corpus.train.sample(learn), corpus.unseen_texts()
    targets = [list(labels) if corpus.multilabel else labels[0] for labels in train.labels]
    ours = NGramGraphClassifier().fit(train.texts, targets)
    theirs = FastText(corpus.multilabel).fit(train.texts, train.labels).model
    prepared = prepare(texts)

    seconds = time_in_turn(
        {
            "ngg-stream": lambda: ours.predict(texts),
            "fastText": lambda: theirs.predict(prepare(texts)),
            "fastText, text normalised beforehand": lambda: theirs.predict(prepared),
        },
        rounds,
    )
    click.echo(
        f"{name}: {len(train.posts):,} posts learned; {len(texts):,} distinct, unlearned posts "
        f"of {sum(map(len, texts)) / len(texts):.0f} characters on average, in one batch"
    )
    print_speeds(seconds, len(texts))


if __name__ == "__main__":
    main()
