"""What a user can say about a file when the usual conventions do not fit it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Format = Literal["jsonl", "csv", "tsv"]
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
    label_separator: Annotated[
        _Given, Meta(description="What separates several labels in one cell.")
    ] = None
    tag_separator: Annotated[
        str, Meta(min_length=1, description="What separates the tags in a CSV or TSV cell.")
    ] = ","
    delimiter: Annotated[
        Annotated[str, Meta(min_length=1, max_length=1)] | None,
        Meta(description="What separates CSV cells, if not a comma, a semicolon or a tab."),
    ] = None
    quotes: Annotated[
        bool, Meta(description="Whether double quotes enclose CSV or TSV cells, or are text.")
    ] = True
    encoding: Annotated[str, Meta(description="The encoding of a CSV or TSV file.")] = "utf-8"
