"""Every speed benchmark in turn. Run nothing else on the machine meanwhile.

python -m tests.harness -- python -m benchmarks.speed CORPORA [--quix PYTHON]

The time to fit is measured with the quality, by benchmarks.quality.
"""

import subprocess
import sys
from pathlib import Path

import click


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--quix", help="A Python that has quixstreams, fasttext-numpy2 and msgspec.")
def main(corpora: Path, quix: str | None) -> None:
    tweets = corpora / "crisislex_t6.jsonl.gz"
    for name, *arguments in (
        ["predict_speed", corpora],
        ["file_speed", corpora],
        ["kafka_throughput", tweets, *(["--quix", quix] if quix else [])],
        ["kafka_latency", tweets],
        ["command_speed", tweets],
    ):
        click.echo(f"\n{name}")
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)


if __name__ == "__main__":
    main()
