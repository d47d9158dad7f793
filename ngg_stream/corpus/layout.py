"""What a user can say about a file when the usual conventions do not fit it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Format = Literal[
    "jsonl", "json", "csv", "tsv", "xlsx", "parquet", "fasttext", "lines", "xml", "folders", "zip"
]
_Given = Annotated[str, Meta(min_length=1)] | None


class Layout(Struct, frozen=True, kw_only=True):
    """How DATA is laid out."""

    format: Annotated[
        Format | None,
        Meta(description="The format, if the name does not show it; standard input is jsonl."),
    ] = None
    id_column: Annotated[_Given, Meta(description="The column or key of the post's id.")] = None
    title_column: Annotated[_Given, Meta(description="The column or key of the title.")] = None
    text_column: Annotated[_Given, Meta(description="The column or key of the text.")] = None
    label_column: Annotated[_Given, Meta(description="The column or key of the labels.")] = None
    tags_column: Annotated[_Given, Meta(description="The column or key of the tags.")] = None
    user_column: Annotated[_Given, Meta(description="The column or key of the author.")] = None
    lang_column: Annotated[_Given, Meta(description="The column or key of the language.")] = None
    label_separator: Annotated[
        _Given, Meta(description="What separates several labels in one cell.")
    ] = None
    whole_labels: Annotated[
        bool, Meta(description="Whether a table's cell is one label even if it looks like several.")
    ] = False
    label_prefix: Annotated[
        str, Meta(min_length=1, description="What marks a label in fastText's format.")
    ] = "__label__"
    sheet: Annotated[_Given, Meta(description="The sheet of an xlsx file.")] = None
    header_row: Annotated[
        Annotated[int, Meta(ge=1, le=2**31)] | None,
        Meta(description="The line or row of a table's header, if it is not found."),
    ] = None
    tag_separator: Annotated[
        _Given, Meta(description="What separates a cell's tags, if not a bar, semicolon or comma.")
    ] = None
    delimiter: Annotated[
        Annotated[str, Meta(min_length=1, max_length=1)] | None,
        Meta(description="What separates CSV cells, if not a comma, semicolon, tab or bar."),
    ] = None
    quotes: Annotated[
        bool, Meta(description="Whether double quotes enclose CSV or TSV cells, or are text.")
    ] = True
    encoding: Annotated[str, Meta(description="The encoding of text, JSON, CSV or TSV.")] = "utf-8"
