"""A file's records, without their batches."""

from ngg_stream.corpus.reading import feedback_batches, post_batches


def read_posts(*arguments, **options):
    return (post for batch in post_batches(*arguments, **options) for post in batch.records)


def read_feedback(*arguments, **options):
    return (row for batch in feedback_batches(*arguments, **options) for row in batch.records)
