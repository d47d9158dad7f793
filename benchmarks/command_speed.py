"""Wall time of the other commands, as whole processes, and the latency of the HTTP call.

python -m tests.harness -- python -m benchmarks.command_speed CORPUS.jsonl.gz
"""

import os
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import click
import msgspec

from benchmarks.services import System, corpus_argument, corpus_in, fresh_system
from ngg_stream.cli.terminal import write_table
from ngg_stream.demo.processes import LOOPBACK, free_port


def seconds(system: System, *arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "ngg_stream", *map(str, arguments)],
        env=os.environ | {"NGG_NAME": system.settings.name},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start


def http_milliseconds(system: System, texts: list[str]) -> list[float]:
    """One post a call, one call at a time, on one connection."""
    os.environ["NGG_API_PORT"] = str(port := free_port())
    api, times = system.start("api"), []
    with closing(HTTPConnection(LOOPBACK, port)) as connection:

        def call(text: str) -> bool:
            body = msgspec.json.encode({"text": text})
            try:
                connection.request("POST", "/v1/label", body, {"Content-Type": "application/json"})
            except ConnectionRefusedError:
                connection.close()
                return False
            (response := connection.getresponse()).read()
            return response.status == 200

        system.wait(lambda: call(texts[0]))
        for text in texts:
            start = time.perf_counter()
            if not call(text):
                raise click.ClickException("the API refused a post")
            times.append(1000 * (time.perf_counter() - start))
    system.stop(api)
    return times


@click.command(help=__doc__)
@corpus_argument
def main(file: Path) -> None:
    corpus = corpus_in(file)
    with fresh_system() as system, TemporaryDirectory() as folder:
        model = ("--model", Path(folder, "model.ngg"))
        commands = {
            "--help": ["--help"],
            "train": ["train", file, *model],
            "evaluate": ["evaluate", file, *model],
            "explain": ["explain", corpus.test.texts[0], *model],
            "publish": ["publish", *model],
            "export": ["export", *model],
            "send": ["send", file],
        }
        rows = [[name, f"{seconds(system, *command):.2f}"] for name, command in commands.items()]
        percentiles = quantiles(http_milliseconds(system, corpus.unseen_texts()[:3000]), n=100)
    posts = len(corpus.train.posts) + len(corpus.test.posts)
    write_table([f"{corpus.name}, {posts:,} posts", "seconds"], rows)
    click.echo(f"HTTP, one post: median {percentiles[49]:.2f} ms, p99 {percentiles[98]:.2f} ms")


if __name__ == "__main__":
    main()
