import json
import os
import random
import subprocess
import sys
from typing import NamedTuple

import pytest

from ngg_stream.cli.main import main

TOPICS = {
    "sport": "goal match striker league keeper referee penalty coach stadium derby",
    "food": "soup bread oven garlic butter recipe cheese pepper flour dinner",
    "[b]space\x1b[2J": "orbit rocket planet comet galaxy launch lunar telescope nebula probe",
}


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def failure(self):
        """The one line with which the command failed."""
        assert self.status != 0
        (line,) = self.err.splitlines()
        assert line.startswith("ngg-stream: error: ")
        return line


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for variable in [name for name in os.environ if name.startswith("NGG_")]:
        monkeypatch.delenv(variable)


@pytest.fixture
def cli(capfd):
    """Run a command in this process."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        return Result(ending.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def start():
    """Start a command as a process of its own, with pipes; it is killed if the test leaves it."""
    processes = []

    def start(*arguments, **streams):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
        command = [sys.executable, "-m", "ngg_stream", *map(str, arguments)]
        processes.append(subprocess.Popen(command, text=True, encoding="utf-8", **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def write_posts(path, prefix, count):
    choose = random.Random(prefix)
    with path.open("w") as file:
        for number in range(count):
            label = list(TOPICS)[number % len(TOPICS)]
            text = " ".join(choose.sample(TOPICS[label].split(), 6))
            print(json.dumps({"id": f"{prefix}{number}", "text": text, "label": label}), file=file)
    return path


@pytest.fixture(scope="session")
def train_file(tmp_path_factory):
    return write_posts(tmp_path_factory.mktemp("cli") / "train.jsonl", "a", 150)


@pytest.fixture(scope="session")
def unseen_file(train_file):
    return write_posts(train_file.with_name("unseen.jsonl"), "b", 30)


@pytest.fixture(scope="session")
def unseen(unseen_file):
    return [json.loads(line) for line in unseen_file.read_text().splitlines()]


@pytest.fixture(scope="session")
def model(train_file):
    path = train_file.with_name("model.ngg")
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["train", str(train_file), "--model", str(path)])
    return path
