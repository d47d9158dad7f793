"""Commands on the model in Redis: publish, export and status."""

from pathlib import Path

import click

from ngg_stream.cli.options import command, json_option, model_option
from ngg_stream.cli.progress import progress_bar
from ngg_stream.cli.terminal import counted, say, write, write_json, write_table
from ngg_stream.printable import printable
from ngg_stream.settings.service import ServiceSettings


@command(settings=ServiceSettings)
@model_option("A model file, from train or export.", exists=True)
def publish(model: Path, settings: ServiceSettings) -> None:
    """Put a model file into Redis, to be served.

    This also restores a backup made by export.
    """
    with progress_bar("Publishing"):
        from ngg_stream.services import operations

        outcome = operations.publish(settings, model)
    say(f"{settings.name}: {outcome}")


@command(settings=ServiceSettings)
@model_option("The model file to write.", exists=False)
@click.option(
    "--serving", is_flag=True, help="Leave out the remembered posts: it labels but cannot learn."
)
def export(model: Path, serving: bool, settings: ServiceSettings) -> None:
    """Save the model in Redis to a file.

    Without --serving the file holds the remembered posts' text. Only its owner can read it.
    """
    with progress_bar("Exporting"):
        from ngg_stream.services import operations

        operations.export(settings, model, serving=serving)
    say(f"Exported {settings.name} to {model}")


@command(settings=ServiceSettings)
@json_option
def status(as_json: bool, settings: ServiceSettings) -> None:
    """Show what the model in Redis has learned."""
    from ngg_stream.store.status import read_status

    found = read_status(settings, settings.name)
    if as_json:
        write_json(found)
        return
    head = f"none, as {found.waiting_for}" if found.waiting_for else f"version {found.version.head}"
    facts = {
        "model": settings.name,
        "remembers": counted(found.learned, "post"),
        "graphs": f"version {found.version.graphs}",
        "head": head + ("; retraining" if found.retraining else ""),
        "learner": "active" if found.learner_active else "not running",
    }
    for name, fact in facts.items():
        write(f"{name:11}{printable(fact)}\n".encode())
    if found.classes:
        write(b"\n")
        write_table(
            ["label", "posts", "given out"],
            (
                [label, f"{posts:,}", "yes" if label in found.serving else "not yet"]
                for label, posts in sorted(found.classes.items())
            ),
        )


COMMANDS = [publish, export, status]
