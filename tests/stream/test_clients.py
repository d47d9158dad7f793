import threading
from types import SimpleNamespace

from confluent_kafka import Consumer

from ngg_stream.stream import clients


def test_a_consumer_that_hangs_in_closing_is_left_behind(settings, monkeypatch):
    released, closed = threading.Event(), threading.Event()

    def hang(consumer):
        released.wait(60)
        Consumer.close(consumer)
        closed.set()

    consumer = clients.new_consumer(settings, "group")
    monkeypatch.setattr(clients, "Consumer", SimpleNamespace(close=hang))
    monkeypatch.setattr(clients, "_CLOSING_SECONDS", 0.01)
    consumer.close()
    assert not closed.is_set()
    released.set()
    assert closed.wait(60)
