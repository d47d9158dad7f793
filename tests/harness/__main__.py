"""python -m tests.harness -- COMMAND: run a command beside a real Kafka and Redis."""

import os
import shutil
import signal
import subprocess
import sys

import click

from ngg_stream.errors import NggError
from tests.harness.servers import running_kafka, running_redis


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
def main(command):
    """Run COMMAND with NGG_KAFKA_BROKERS and NGG_REDIS_URL set, and exit with its status."""
    if not shutil.which(command[0]):
        raise click.ClickException(f"{command[0]}: command not found")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with running_kafka() as brokers, running_redis() as url:
            env = os.environ | {"NGG_KAFKA_BROKERS": brokers, "NGG_REDIS_URL": url}
            with subprocess.Popen(command, env=env) as child:
                # The servers stay up while the command shuts down. Ctrl-C reaches it by itself.
                signal.signal(signal.SIGTERM, lambda *_: child.terminate())
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                status = child.wait()
    except NggError as error:
        raise click.ClickException(str(error)) from error
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
