import pytest

from ngg_stream.demo import redis_server
from ngg_stream.demo.redis_server import find_redis
from ngg_stream.errors import UsageError


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
def test_a_server_on_path_is_used(tmp_path, program):
    (tmp_path / program).touch(0o755)

    assert find_redis(announce=pytest.fail) == tmp_path / program


def test_a_failed_install_is_tried_again_and_a_finished_one_is_kept(tmp_path, monkeypatch):
    attempts = []

    async def install(prefix, downloads):
        prefix.mkdir(parents=True, exist_ok=True)
        attempts.append(prefix)
        if len(attempts) == 1:
            raise RuntimeError("no route to host\nand a long trace")

    monkeypatch.setattr(redis_server, "_install_valkey", install)

    with pytest.raises(UsageError, match=r"\(no route to host\): put redis-server or valkey"):
        find_redis(announce=print)
    assert find_redis(announce=print).is_relative_to(tmp_path)
    assert find_redis(announce=pytest.fail) == attempts[1] / "bin" / "valkey-server"
