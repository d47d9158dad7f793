"""What the services do when Redis has lost the model, or holds a damaged one."""

import json
from contextlib import contextmanager

import pytest
import redis
from confluent_kafka import OFFSET_END
from msgspec.structs import replace

from ngg_stream import metrics
from ngg_stream.errors import FatalError, UsageError
from ngg_stream.model import files
from ngg_stream.services import operations
from ngg_stream.services.learning import term
from ngg_stream.services.learning.messages import Redirect, Rollback
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.store.layout import Keys
from ngg_stream.store.writing import ModelWriter
from tests import synthetic
from tests.faults.audit import model_problems
from tests.model.learners import UNSEEN, trained
from tests.services.test_learner import FIRST, SECOND
from tests.services.test_operators import PETS, Operated
from tests.stream.outside import eventually


class Stricken(Operated):
    def __init__(self, settings, client):
        super().__init__(settings, None)
        self.client, self.keys = client, Keys(settings.name)

    def remembered(self):
        assert model_problems(self.settings) == []
        return {post.id: (post.text, post.labels) for post in self.state().memory.posts.values()}

    def lose_redis(self):
        self.client.delete(*self.client.keys(self.keys.key("*")))

    def expire(self, topic):
        self.outside.delete_before(topic, OFFSET_END)

    @contextmanager
    def learner(self):
        try:
            with super().learner():
                yield
        finally:
            self._running.clear()

    def refusal(self, kind):
        with pytest.raises(kind) as refused, self.learner():
            eventually(self._running[-1].done)
        return str(refused.value)


@pytest.fixture
def model(kafka, redis_url, name):
    settings = ServiceSettings(name=name, kafka_brokers=kafka, redis_url=redis_url, partitions=1)
    with redis.Redis.from_url(redis_url) as client:
        model = Stricken(settings, client)
        model.teach(FIRST)
        yield model


@pytest.fixture
def export(model, tmp_path):
    """A backup of the model, whose learner has stopped."""
    with model.learner():
        model.settled_at({0: 60})
    operations.export(model.settings, tmp_path / "backup.ngg", serving=False)
    return tmp_path / "backup.ngg"


def test_a_rebuild_redoes_a_rollback_and_asks_for_a_published_file(model, tmp_path):
    files.save(trained(PETS).state, file := tmp_path / "pets.ngg")
    with model.learner():
        model.settled_at({0: 60})
        operations.publish(model.settings, file)
        model.teach(SECOND)
        version = model.settled_at({0: 90}).version.head
        model.teach(synthetic.feedback(20, ("spam",), seed="spam"))
        model.read_up_to({0: 110})
        operations.request(model.settings, Rollback(version))
        operations.request(model.settings, Redirect("cats", "kittens"))
        model.say({"id": "last", "text": "purr", "labels": ["cats"]})
        model.read_up_to({0: 111})
    before = model.remembered()
    assert len(before) == 51

    model.lose_redis()
    assert "published from pets.ngg: publish that file again" in model.refusal(FatalError)
    operations.publish(model.settings, file)
    with model.learner():
        model.read_up_to({0: 111})
    assert model.remembered() == before


def test_a_half_rebuilt_model_is_never_offered(model, monkeypatch):
    with model.learner():
        model.settled_at({0: 60})
        operations.request(model.settings, Redirect("money", "finance"))
    model.teach(PETS)
    model.lose_redis()
    offered, commit = [], ModelWriter._commit

    def noting(*arguments):
        if not (status := arguments[-1]).waiting_for:
            offered.append((status.learned, len(status.serving)))
        commit(*arguments)

    monkeypatch.setattr(ModelWriter, "_commit", noting)
    monkeypatch.setattr(term, "_BATCH", 7)
    with model.learner():
        model.settled_at({0: 80})
    assert set(offered) == {(80, 5)}


@pytest.mark.parametrize(
    ("topic", "cause"), [("feedback", "60 feedback messages"), ("control", "that a rebuild needs")]
)
def test_without_the_history_it_stops_and_says_how_to_restore(model, export, topic, cause):
    before = model.remembered()
    model.expire(getattr(model.settings.topics, topic))
    model.lose_redis()
    message = model.refusal(FatalError)
    assert cause in message
    assert "publish --model FILE" in message
    assert not model.client.exists(model.keys.state)

    operations.publish(model.settings, export)
    assert model.remembered() == before
    model.teach(SECOND)
    with model.learner():
        assert model.read_up_to({0: 90}).learned == 90


@pytest.mark.parametrize("then_renamed", [False, True])
def test_a_rebuild_stops_at_a_late_label_whose_post_has_expired(model, tmp_path, then_renamed):
    posts = model.settings.topics.posts
    model.post({"id": "late", "text": "read back"})
    source = {"topic": posts, "partition": 0, "offset": 0}
    model.say({"id": "late", "labels": ["money"], "source": source})
    with model.learner():
        model.settled_at({0: 61})
        if then_renamed:  # the feedback before a change is read again by other code
            operations.request(model.settings, Redirect("money", "finance"))
    before = model.remembered()
    operations.export(model.settings, backup := tmp_path / "backup.ngg", serving=False)
    model.expire(posts)
    model.lose_redis()
    assert "for their late labels: restore a recent export" in model.refusal(FatalError)

    operations.publish(model.settings, backup)
    with model.learner():
        model.read_up_to({0: 61})
    assert model.remembered() == before


def test_a_loss_can_be_accepted(model, export):
    model.expire(model.settings.topics.feedback)
    model.lose_redis()
    model.teach(SECOND)
    model.settings = replace(model.settings, accept_loss=True)
    with model.learner():
        assert model.read_up_to({0: 90}).learned == 30


def test_a_running_learner_puts_back_what_kafka_could_not_rebuild(model):
    with model.learner():
        versions, before = model.settled_at({0: 60}).versions, model.remembered()
        model.expire(model.settings.topics.feedback)
        model.lose_redis()
        assert model.read_up_to({0: 60}).versions == versions
        assert model.remembered() == before
        model.teach(SECOND)
        assert model.read_up_to({0: 90}).learned == 90


def test_a_classifier_keeps_its_model_and_reports_its_age(model, export, own_redis):
    def is_labelled_well(number):
        model.post({"id": str(number), "text": UNSEEN[number].post.text})
        return model.records(number + 1)[str(number)]["labels"] == list(UNSEEN[number].labels)

    def age():
        return metrics.REGISTRY.get_sample_value("ngg_replica_staleness_seconds")

    with own_redis:
        model.settings = replace(model.settings, redis_url=own_redis.url)
        operations.publish(model.settings, export)
        with model.classifier():
            assert is_labelled_well(0)
            own_redis.kill()
            eventually(lambda: age() > 1)
            assert is_labelled_well(1)
            own_redis.start()  # empty
            earlier = age()
            eventually(lambda: age() > earlier + 1)
            assert is_labelled_well(2)
            operations.publish(model.settings, export)
            eventually(lambda: age() < 1)


@pytest.mark.parametrize("part", ["snapshot", "state"])
def test_a_corrupt_model_is_refused_by_name_and_publish_restores_it(model, export, part):
    before, client = model.remembered(), model.client
    if part == "snapshot":
        [key] = client.keys(model.keys.snapshot("*"))
        chunk = bytearray(client.hget(key, "learning:0"))
        chunk[-1] ^= 1
        client.hset(key, "learning:0", bytes(chunk))
    else:
        key = model.keys.state.encode()
        client.hset(key, "status", json.dumps([]))
    message = model.refusal(UsageError)
    assert f"{key.decode()} in Redis is corrupt" in message
    assert "publish --model FILE" in message

    operations.publish(model.settings, export)
    assert model.remembered() == before
    assert len(client.keys(model.keys.snapshot("*"))) == 1
