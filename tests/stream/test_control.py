from itertools import repeat

import pytest
from confluent_kafka import TopicPartition

from ngg_stream.errors import UnavailableError
from ngg_stream.stream import control
from ngg_stream.stream.topic_reader import TopicReader


def test_changes_are_read_in_order_from_an_offset(settings):
    offsets = [control.send_control(settings, change) for change in (b"a", b"b", b"c")]
    assert [each.value() for each in control.read_control(settings, offsets[1])] == [b"b", b"c"]


def test_a_deleted_offset_is_never_asked_for(settings, outside, monkeypatch):
    for change in (b"a", b"b", b"c"):
        control.send_control(settings, change)
    for outcome in outside.admin.delete_records(
        [TopicPartition(settings.topics.control, 0, 2)]
    ).values():
        outcome.result()
    asked, seek = [], TopicReader.seek

    def noting(reader, offsets):
        asked.append(offsets)
        seek(reader, offsets)

    monkeypatch.setattr(TopicReader, "seek", noting)
    assert [each.value() for each in control.read_control(settings, 0)] == [b"c"]
    assert asked == [{0: 2}]


def test_a_broker_that_falls_silent_ends_the_reading_with_an_error(settings, monkeypatch):
    monkeypatch.setattr(TopicReader, "rest", lambda reader, offsets: repeat([], 10**7))
    monkeypatch.setattr(control, "_SILENCE_SECONDS", 0.01)
    with pytest.raises(UnavailableError, match=settings.topics.control):
        list(control.read_control(settings, 0))
