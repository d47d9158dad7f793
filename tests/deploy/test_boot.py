"""The three services, started with the Compose file's commands and the configs that it mounts."""

import json
import os
import sys
from contextlib import ExitStack
from urllib.request import urlopen

from ngg_stream.demo.processes import LOOPBACK, Child, free_port
from tests import synthetic
from tests.stream.outside import Outside, eventually


def command(service, deploy):
    """The container's command, with each mounted path replaced by its source."""
    mounts = (volume.split(":") for volume in service["volumes"])
    sources = {target: str(deploy / source) for source, target, _ in mounts}
    return [sys.executable, "-m", "ngg_stream", *(sources.get(w, w) for w in service["command"])]


def answers(child, port, path):
    child.check()
    try:
        with urlopen(f"http://{LOOPBACK}:{port}{path}", timeout=5):
            return True
    except OSError:
        return False


def test_the_services_boot_learn_label_and_stop(compose, deploy, kafka, redis_url, name, tmp_path):
    api_port = free_port()
    env = os.environ | {
        "NGG_KAFKA_BROKERS": kafka,
        "NGG_REDIS_URL": redis_url,
        "NGG_NAME": name,
        "NGG_API_TOKEN": f"token-of-{name}",
        "NGG_REPOSITORY": str(deploy / "repository"),
        # The configs' own addresses would open this machine to its network.
        "NGG_METRICS_HOST": LOOPBACK,
        "NGG_API_HOST": LOOPBACK,
        "NGG_API_PORT": str(api_port),
    }
    outside, children = Outside(kafka), {}
    with ExitStack() as stack:
        for service in ("classifier", "learner", "api"):
            port = free_port()
            own = env | {"NGG_METRICS_PORT": str(port)}
            child = Child(service, command(compose[service], deploy), tmp_path / service, own)
            stack.callback(child.kill)
            children[port] = child
        for child in children.values():
            child.wait_for("metrics are at", timeout=120)
        assert all(answers(child, port, "/healthz") for port, child in children.items())

        outside.send(f"{name}.feedback", synthetic.messages(synthetic.feedback(200)))
        eventually(lambda: all(answers(c, port, "/readyz") for port, c in children.items()), 120)
        outside.send(f"{name}.posts", [b'{"id": "p1", "text": "a post"}'])
        (record,) = outside.await_count(f"{name}.labels", 1)
        assert json.loads(record.value())["id"] == "p1"
        eventually(lambda: answers(child, api_port, "/openapi.json"))

        assert [child.stop(timeout=60) for child in children.values()] == [0, 0, 0]
