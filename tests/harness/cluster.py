"""Several Kafka nodes as one cluster, with replicated topics."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.harness.kafka import KafkaServer
from tests.stream.outside import eventually


class KafkaCluster:
    """Runs inside a `with` block. `kill` and `stop` take each node in turn; `start` returns it."""

    def __init__(self, folder, size):
        self._nodes = nodes = [KafkaServer(folder / str(number)) for number in range(size)]
        self._turn = 0
        self.brokers = ",".join(node.brokers for node in nodes)
        voters = ",".join(f"{number}@{node.controller}" for number, node in enumerate(nodes))
        for number, node in enumerate(nodes):
            node.cluster_id = nodes[0].cluster_id
            node.config |= {
                "node.id": number,
                "controller.quorum.voters": voters,
                "default.replication.factor": size,
                "offsets.topic.replication.factor": size,
                "transaction.state.log.replication.factor": size,
                "min.insync.replicas": size // 2 + 1,
                "transaction.state.log.min.isr": size // 2 + 1,
                "leader.imbalance.check.interval.seconds": 10,
            }

    def kill(self):
        self._nodes[self._turn].kill()

    def stop(self):
        self._nodes[self._turn].stop()

    def start(self):
        """Block until the node has caught up, as an operator would before touching the next."""
        self._nodes[self._turn].start()
        self._turn = (self._turn + 1) % len(self._nodes)
        admin = AdminClient({"bootstrap.servers": self.brokers, "log_level": 0})

        def is_in_sync():
            with suppress(KafkaException):
                topics = admin.list_topics(timeout=5).topics.values()
                partitions = [each for topic in topics for each in topic.partitions.values()]
                return all(len(each.isrs) == len(self._nodes) for each in partitions)
            return False

        eventually(is_in_sync, 180)

    def __enter__(self):
        with ThreadPoolExecutor() as pool:  # none is up until most are
            starts = [pool.submit(node.start) for node in self._nodes]
        for outcome in starts:
            outcome.result()
        return self

    def __exit__(self, *_):
        for node in self._nodes:
            node.kill()
