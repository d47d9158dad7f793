import pytest

from ngg_stream.settings.service import ServiceSettings
from tests.stream.outside import Outside


@pytest.fixture
def settings(kafka, name):
    return ServiceSettings(name=name, kafka_brokers=kafka, partitions=2)


@pytest.fixture
def outside(kafka):
    return Outside(kafka)
