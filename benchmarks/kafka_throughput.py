"""Posts per CPU-second of one classifier, exactly once, through real Kafka.

python -m tests.harness -- python -m benchmarks.kafka_throughput CORPUS.jsonl.gz

The whole process is counted, with the Kafka client's threads, from its first committed batch to
its last. The broker is not counted. Linux only.
"""

import time
from pathlib import Path

import click

from benchmarks.services import corpus_argument, corpus_in, fresh_system, unseen_posts
from ngg_stream.stream.sending import send_posts

LABELLED, CPU = "ngg_posts_labelled_total", "ngg_process_cpu_seconds_total"


@click.command(help=__doc__, context_settings={"show_default": True})
@corpus_argument
@click.option("--posts", "count", type=click.IntRange(100_000), default=1_000_000)
def main(file: Path, count: int) -> None:
    with fresh_system() as system:
        corpus = corpus_in(file)
        learner = system.start("learner")
        system.teach(corpus.train)
        system.stop(learner)
        posts = unseen_posts(corpus, count)
        send_posts(system.settings, posts)

        classifier = system.start("classifier")
        system.wait(lambda: classifier.metrics()[LABELLED])
        before, started = classifier.metrics(), time.perf_counter()
        system.wait(lambda: classifier.metrics()[LABELLED] >= count, pause=0.25)
        after, seconds = classifier.metrics(), time.perf_counter() - started
        system.stop(classifier)

    timed = after[LABELLED] - before[LABELLED]
    click.echo(
        f"{corpus.name}: {len(corpus.train.posts):,} posts learned; {timed:,.0f} distinct, "
        f"unlearned posts of {sum(len(post.text) for post in posts) / count:.0f} characters timed\n"
        f"{timed / (after[CPU] - before[CPU]):,.0f} posts per CPU-second\n"
        f"{timed / seconds:,.0f} posts per second\n"
        f"{after['ngg_process_resident_memory_bytes'] / 2**20:,.0f} MiB resident at the end"
    )


if __name__ == "__main__":
    main()
