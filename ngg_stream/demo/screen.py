"""What the demo shows: headings, labels as they arrive, and a bar while it waits."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle

from rich import progress
from rich.console import Console
from rich.text import Text

from ngg_stream.printable import printable
from ngg_stream.records.types import LabelRecord, Post

_COLOURS = ("cyan", "yellow", "magenta", "blue", "green", "red")
_LABEL_WIDTH = 18
_LABELS_LISTED = 8
_READING_SECONDS = 0.15


class Screen:
    """Users' text reaches the terminal only as inert text, never as markup or control codes."""

    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._colours: defaultdict[str, str] = defaultdict(partial(next, cycle(_COLOURS)))

    def heading(self, words: str) -> None:
        self._console.print()
        self._console.print(printable(words), style="bold", soft_wrap=True)

    def say(self, words: str, style: str = "") -> None:
        self._console.print(f"  {printable(words)}", style=style, soft_wrap=True)

    def note(self, words: str) -> None:
        self.say(words, "dim")

    def list_labels(self, opening: str, labels: list[str]) -> None:
        more = len(labels) - _LABELS_LISTED
        ending = f" and {more:,} more" if more > 0 else ""
        line = Text.assemble(f"  {opening} ", self._coloured(labels[:_LABELS_LISTED]), ending)
        self._console.print(line, soft_wrap=True)

    def show(self, post: Post, record: LabelRecord) -> None:
        """One line: the labels, the best one's probability, and the start of the post."""
        labels = self._coloured(record.labels) or Text("(no label)", "dim")
        labels.truncate(_LABEL_WIDTH, overflow="ellipsis", pad=True)
        score = f"{record.scores[record.labels[0]]:.0%}" if record.labels else ""
        start = " ".join(post.full_text[:1000].split())
        line = Text.assemble("  ", labels, (f"{score:>5}  ", "dim"), printable(start))
        self._console.print(line, no_wrap=True, overflow="ellipsis")
        if self._console.is_terminal:
            time.sleep(_READING_SECONDS)

    @contextmanager
    def busy(self, doing: str, total: int | None = None) -> Iterator[Callable[[], None]]:
        """Show a bar on a terminal, and yield what moves it on by one of `total`."""
        with progress.Progress(
            progress.TextColumn("  {task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        ) as bar:
            yield partial(bar.advance, bar.add_task(printable(doing), total=total))

    def _coloured(self, labels: Iterable[str]) -> Text:
        return Text(", ").join(Text(printable(label), self._colours[label]) for label in labels)
