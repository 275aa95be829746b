"""librdkafka's mock cluster, in a process of its own so that a test can freeze it."""

import signal
import subprocess
import sys

from confluent_kafka import Consumer, Producer, TopicPartition

from collector.schedule.queues.kafka import GROUP, TOPIC

_SERVE = """
import sys
from confluent_kafka import Producer
owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
(broker,) = owner.list_topics(timeout=30).brokers.values()
print(f"{broker.host}:{broker.port}", flush=True)
sys.stdin.read()
"""


class MockCluster:
    """It makes a topic, with four partitions, when that is first asked for."""

    def __init__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-c", _SERVE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.address = self._process.stdout.readline().strip()
        self.settings = {"bootstrap.servers": self.address, "log_level": 0}
        self._producer = Producer(self.settings)

    def create(self, topic=TOPIC):
        """Returns its partitions, each at its start."""
        found = self._producer.list_topics(topic, timeout=30).topics[topic]
        return [TopicPartition(topic, number, 0) for number in found.partitions]

    def produce(self, body, topic=TOPIC, **options):
        self._producer.produce(topic, body, **options)
        assert self._producer.flush(30) == 0

    def messages(self, topic=TOPIC):
        reader, partitions = Consumer(self.settings | {"group.id": "reader"}), self.create(topic)
        count = sum(reader.get_watermark_offsets(each, timeout=30)[1] for each in partitions)
        reader.assign(partitions)
        messages = reader.consume(count, 30) if count else []
        reader.close()
        return messages

    def committed(self, topic=TOPIC, group=GROUP):
        reader = Consumer(self.settings | {"group.id": group, "enable.auto.commit": False})
        offsets = reader.committed(self.create(topic), timeout=30)
        reader.close()
        return sum(max(each.offset, 0) for each in offsets)

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def close(self):
        self._process.kill()
        self._process.communicate()
