"""Label records as CSV, in which no cell can be a formula."""

import csv
import io
from collections.abc import Iterable, Sequence

from ngg_stream.printable import printable
from ngg_stream.records.types import LabelRecord, Post

# The byte-order mark tells a spreadsheet that the file is UTF-8.
HEADER = "\ufeffid,labels,score,reason,title,text\r\n".encode()
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def encode_rows(posts: Sequence[Post], records: Iterable[LabelRecord], *, terminal: bool) -> bytes:
    """Return a row for each post. On a terminal, control characters are shown as escapes."""
    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC)
    for post, record in zip(posts, records, strict=True):
        texts = [record.id, "|".join(record.labels), record.reason or "", post.title, post.text]
        cells = [_inert(printable(text) if terminal else text) for text in texts]
        score = record.scores[record.labels[0]] if record.labels else ""
        writer.writerow([*cells[:2], score, *cells[2:]])
    return table.getvalue().encode()


def _inert(text: str) -> str:
    risky = text.startswith(("\t", "\r", "\n", "\0")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if risky else text
