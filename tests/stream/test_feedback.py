import pytest
from confluent_kafka.admin import NewPartitions

from ngg_stream.errors import RecordError
from ngg_stream.records.types import Source
from ngg_stream.stream import topic_reader
from ngg_stream.stream.control import send_control
from ngg_stream.stream.feedback import FeedbackReader
from ngg_stream.stream.topics import ensure_topics
from tests.stream.outside import eventually


@pytest.fixture
def reader(settings, monkeypatch):
    monkeypatch.setattr(topic_reader, "_LOOK_FOR_PARTITIONS_SECONDS", 0.2)
    ensure_topics(settings)
    with FeedbackReader(settings) as reader:
        yield reader


def read_all(reader):
    bounds, feedback, control = reader.bounds(), [], []

    def finished():
        feedback.extend(message.value() for message in reader.read_feedback(2, 0.02))
        control.extend(message.value() for message in reader.read_control())
        return reader.has_reached(bounds)

    eventually(finished)
    return feedback, control


def test_reading_resumes_from_the_given_offsets(settings, outside, reader):
    outside.send(settings.topics.feedback, [b"a", None, b"c"], transaction="commit")
    outside.send(settings.topics.feedback, [b"aborted"], transaction="abort")
    assert [send_control(settings, change) for change in (b"x", b"y")] == [0, 1]
    reader.seek({}, 0)
    assert read_all(reader) == ([b"a", None, b"c"], [b"x", b"y"])
    reader.seek({0: 2}, 1)
    assert read_all(reader) == ([b"c"], [b"y"])
    assert reader.bounds() == ({0: (0, 6)}, (0, 2))


def test_added_partitions_are_read(settings, outside, reader):
    topic = settings.topics.feedback
    reader.seek({}, 0)
    outside.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    eventually(lambda: len(outside.admin.list_topics(topic, 10).topics[topic].partitions) == 2)
    outside.send(topic, [b"new"], partition=1)
    (message,) = eventually(lambda: reader.read_feedback(10, 0.02))
    assert (message.partition(), message.value()) == (1, b"new")


def test_one_learner_leads_until_it_leaves(settings, outside):
    ensure_topics(settings)
    first = FeedbackReader(settings)
    assert first.lead(60)
    with FeedbackReader(settings) as second:
        with first:
            assert not second.lead(2.5)
            assert first.lead(0)
        assert second.lead(60)
        second.report({0: 7})
        eventually(lambda: outside.committed(settings.learner_group, settings.topics.feedback) == 7)


def test_rejections_are_written_even_to_a_narrow_topic(settings, outside):
    outside.create(settings.topics.dead_letters, config={"max.message.bytes": "200000"})
    ensure_topics(settings)
    outside.send(settings.topics.feedback, [b"x" * 500_000])
    with FeedbackReader(settings) as reader:
        reader.seek({}, 0)
        (message,) = eventually(lambda: reader.read_feedback(10, 0.02))
        reader.reject([(message, RecordError("invalid_json", "why"))])
    (letter,) = outside.read(settings.topics.dead_letters)
    assert dict(letter.headers())["reason"] == b"invalid_json"


def test_posts_are_read_back_from_the_posts_topic_only(settings, outside, reader):
    posts = settings.topics.posts
    outside.send(posts, [b"%d" % i for i in range(5000)], partition=1, transaction="commit")
    outside.send(settings.topics.labels, [b"private"], partition=0)
    outside.delete_before(posts, 3, partition=1)
    sources = [Source(posts, 1, offset) for offset in (4999, 7, 8, 7, 2, 5000, 9000)]
    sources += [Source(posts, 9, 0), Source(settings.topics.labels, 0, 0)]
    answers = reader.read_back(sources)
    assert [message.value() for message in answers[:4]] == [b"4999", b"7", b"8", b"7"]
    assert [error.reason for error in answers[4:]] == [
        "source_expired",
        *["no_such_source"] * 3,
        "invalid_source",
    ]


def test_a_topic_made_anew_has_another_id(settings, outside, reader):
    topic, before = settings.topics.feedback, reader.topic_id()
    assert before == reader.topic_id()
    outside.admin.delete_topics([topic])[topic].result()
    eventually(lambda: topic not in outside.admin.list_topics(timeout=10).topics)
    ensure_topics(settings)
    assert reader.topic_id() not in ("", before)
