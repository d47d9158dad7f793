"""Kafka and Redis in containers, where a Docker engine runs."""

import os
from contextlib import closing, contextmanager
from pathlib import Path
from xml.etree import ElementTree

import docker
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

from ngg_stream.demo.processes import LOOPBACK, free_port
from ngg_stream.demo.redis_server import VALKEY_VERSION
from tests.harness.kafka import POM, single_node


def engine_runs():
    if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
        return False
    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def kafka():
    port = free_port()
    config = single_node(port, 9093)
    config["listeners"] = f"PLAINTEXT://:9092,CONTROLLER://{LOOPBACK}:9093"
    variables = {f"KAFKA_{key.upper().replace('.', '_')}": str(config[key]) for key in config}
    version = ElementTree.parse(POM).findtext("{*}properties/{*}kafka.version")
    container = DockerContainer(f"apache/kafka:{version}").with_envs(**variables)
    container.with_bind_ports(9092, (LOOPBACK, port))
    with container.waiting_for(LogMessageWaitStrategy("Kafka Server started")):
        yield f"{LOOPBACK}:{port}"


@contextmanager
def redis():
    port = free_port()
    container = DockerContainer(f"valkey/valkey:{VALKEY_VERSION}")
    container.with_bind_ports(6379, (LOOPBACK, port))
    with container.waiting_for(LogMessageWaitStrategy("Ready to accept connections")):
        yield f"redis://{LOOPBACK}:{port}/0"
