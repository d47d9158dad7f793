import subprocess
import sys

import pytest
import redis
from confluent_kafka.admin import AdminClient, NewTopic

SHOW_SERVERS = """
import os, sys, redis
from confluent_kafka.admin import AdminClient
admin = AdminClient({"bootstrap.servers": os.environ["NGG_KAFKA_BROKERS"]})
print(len(admin.list_topics(timeout=20).brokers), os.environ["NGG_REDIS_URL"])
sys.exit(7 if redis.from_url(os.environ["NGG_REDIS_URL"]).ping() else 1)
"""


@pytest.mark.usefixtures("own_kafka", "redis_program")
def test_a_command_gets_both_servers_and_its_status_is_passed_on(pytestconfig):
    command = [sys.executable, "-m", "tests.harness", "--", sys.executable, "-c", SHOW_SERVERS]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)

    assert result.returncode == 7, result.stderr
    brokers, url = result.stdout.split()
    assert brokers == "1"
    with pytest.raises(redis.ConnectionError):
        redis.from_url(url).ping()


def test_a_killed_kafka_comes_back_with_its_topics_and_a_new_listener(own_kafka):
    own_kafka.format_options = ["--add-scram", "SCRAM-SHA-256=[name=user,password=word]"]
    with own_kafka:
        admin = AdminClient({"bootstrap.servers": own_kafka.brokers})
        admin.create_topics([NewTopic("kept", 3)])["kept"].result(timeout=30)
        own_kafka.kill()
        secured = own_kafka.add_listener("SASL_PLAINTEXT")
        own_kafka.config |= {
            "sasl.enabled.mechanisms": "SCRAM-SHA-256",
            "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
        }
        own_kafka.start()

        login = {
            "sasl.mechanism": "SCRAM-SHA-256",
            "sasl.username": "user",
            "sasl.password": "word",
        }
        admin = AdminClient(
            {"bootstrap.servers": secured, "security.protocol": "sasl_plaintext", **login}
        )
        assert len(admin.list_topics(timeout=30).topics["kept"].partitions) == 3


def test_a_killed_redis_comes_back_with_its_last_dump(own_redis):
    with own_redis:
        with redis.from_url(own_redis.url) as client:
            client.set("saved", 1)
            client.save()
            client.set("unsaved", 1)
        own_redis.kill()
        own_redis.start()

        with redis.from_url(own_redis.url) as client:
            assert client.keys() == [b"saved"]
