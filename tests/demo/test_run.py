import json
import os
import re
import signal
import socket
import subprocess
import sys

import pytest

pytestmark = pytest.mark.usefixtures("redis_program")


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def start_demo(scratch):
    started = []

    def start(*arguments, **variables):
        demo = subprocess.Popen(
            [sys.executable, "-m", "ngg_stream", "demo", *arguments],
            env=os.environ | {"TMPDIR": str(scratch), "COLUMNS": "100"} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(demo)
        return demo

    yield start
    for demo in started:
        demo.kill()
        demo.communicate()


def read_until(demo, words):
    output = ""
    while words not in output:
        line = demo.stdout.readline()
        assert line, demo.stderr.read()
        output += line
    return output


def assert_cleaned_up(output, scratch, servers=2):
    ports = set(re.findall(r"127\.0\.0\.1:(\d+)", output))
    assert len(ports) == servers
    for port in ports:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(port)))
    assert list(scratch.iterdir()) == []


def test_the_sample_is_labelled_and_its_new_topic_is_picked_up(start_demo, scratch):
    # The user's settings are not the demo's: with these, its services would never answer.
    demo = start_demo(NGG_NAME="production", NGG_POSTS_TOPIC="elsewhere")
    output, errors = demo.communicate(timeout=400)

    assert (demo.returncode, errors) == (0, "")
    assert "80 of 80 posts got one label record each" in output
    before, after = output.split("The same posts again")
    assert not re.search(r"^  sport ", before, re.MULTILINE)
    assert re.search(r"^  sport ", after, re.MULTILINE)
    assert "agreed" not in output
    assert_cleaned_up(output, scratch)


def test_a_file_larger_than_the_broker_loses_nothing(start_demo, tmp_path):
    # Long labels take both the feedback and the label records past the broker's 20 MiB a topic.
    labels = [letter * 200 for letter in "abcde"]
    path = tmp_path / "large.jsonl"
    with path.open("w") as file:
        for i in range(110_000):
            print(json.dumps({"text": f"kind{i % 5} {i}", "labels": labels[i % 5]}), file=file)

    demo = start_demo("--data", path)
    output, errors = demo.communicate(timeout=400)

    assert (demo.returncode, errors) == (0, "")
    assert "88,000 rows taught; the model remembers 88,000 posts" in output
    assert "22,000 of 22,000 posts got one label record each" in output


def test_ctrl_c_in_the_middle_cleans_up(start_demo, scratch):
    demo = start_demo()
    output = read_until(demo, "Teaching")

    demo.send_signal(signal.SIGINT)
    _, errors = demo.communicate(timeout=60)

    assert (demo.returncode, errors.strip()) == (130, "")
    assert_cleaned_up(output, scratch)


def test_stay_serves_other_commands_until_sigterm(start_demo, scratch):
    demo = start_demo("--stay")
    output = read_until(demo, "export NGG_")
    variables = dict(re.findall(r"(NGG_\w+)=(\S+)", output))

    status = subprocess.check_output(
        [sys.executable, "-m", "ngg_stream", "status", "--json"], env=os.environ | variables
    )
    demo.terminate()
    demo.communicate(timeout=60)

    assert json.loads(status)["learned"] == 320
    assert re.search(r"http://127\.0\.0\.1:\d+/#token=[\w-]{32}$", output, re.MULTILINE)
    assert demo.returncode == 0
    assert_cleaned_up(output, scratch, servers=3)
