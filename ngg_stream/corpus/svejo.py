"""Documents in the XML of the Svejo.net corpus: singly, in a folder, or in a .zip."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from ngg_stream.errors import RecordError, UsageError

MAX_FILE_BYTES = 16 * 1024**2
MAX_MARKUP = 500_000
"""Opening and closing tags in one file."""
MAX_ARCHIVE_BYTES = 2 * 1024**3
"""Packed or unpacked."""
MAX_PACKING = 200
"""How many times its size an archive may unpack to. Text comes nowhere near."""

_TEXTS = ("id", "title", "summary", "text", "user_id", "media_type", "lang")
_LISTS = ("tags", "categories")
_UNREADABLE = (OSError, BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)

Row = dict[str, object]
"""A document's fields, under the names that a message has."""


class Documents(NamedTuple):
    rows: list[Row]
    single: bool
    """Whether the root is itself the document."""


def parse_documents(xml: bytes) -> Documents:
    """Read one document, or a root that holds several. Raises a RecordError."""
    if len(xml) > MAX_FILE_BYTES or xml.count(b"<") > MAX_MARKUP:
        raise RecordError(
            "too_large", f"the XML is past {MAX_FILE_BYTES:,} bytes or {MAX_MARKUP:,} tags"
        )
    try:
        root = fromstring(xml, forbid_dtd=True)
    except DefusedXmlException:
        raise RecordError("invalid_xml", "XML with a DTD or entities is refused") from None
    except (ParseError, LookupError, ValueError) as error:  # the last two: its encoding
        raise RecordError("invalid_xml", f"invalid XML: {error}") from None
    single = root.tag == "document" or any(child.tag in _TEXTS for child in root)
    return Documents([document_row(each) for each in ([root] if single else root)], single)


def read_collection(path: Path) -> Iterator[tuple[str, Row]]:
    """Yield each document of a folder or a .zip, after its place, in the order of file names.

    Only .xml files are read, and links are not followed. Any fault is a UsageError.
    """
    try:
        for name, xml in _in_folder(path) if path.is_dir() else _in_archive(path):
            try:
                documents = parse_documents(xml)
            except RecordError as error:
                raise UsageError(f"{name!r}: {error}") from None
            for number, row in enumerate(documents.rows, 1):
                yield f"{name!r}, document {number}", row
    except _UNREADABLE as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"cannot read {path.name!r}: {cause}") from None


def document_row(document: Element) -> Row:
    row: Row = {}
    for field in document:
        if field.tag in _TEXTS:
            row[field.tag] = _text(field)
        elif field.tag in _LISTS:
            items = map(_text, field) if len(field) else _text(field).split(",")
            row[field.tag] = [item.strip() for item in items if item.strip()]
    return row


def _text(element: Element) -> str:
    return "".join(element.itertext()).strip()


def _is_document(name: str) -> bool:
    # macOS adds a hidden ._NAME beside each file that it copies or packs.
    return name.lower().endswith(".xml") and not Path(name).name.startswith(".")


def _in_folder(folder: Path) -> Iterator[tuple[str, bytes]]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders.sort()
        for path in (Path(parent, name) for name in sorted(filter(_is_document, names))):
            name = str(path.relative_to(folder))
            if path.is_symlink() or not path.is_file():
                raise UsageError(f"{name!r} is a link or a special file")
            with path.open("rb") as file:
                yield name, file.read(MAX_FILE_BYTES + 1)


def _in_archive(path: Path) -> Iterator[tuple[str, bytes]]:
    packed = path.stat().st_size
    if packed > MAX_ARCHIVE_BYTES:
        raise UsageError(f"{path.name!r} is larger than {MAX_ARCHIVE_BYTES:,} bytes")
    with ZipFile(path) as archive:
        members = [member for member in archive.infolist() if _is_document(member.filename)]
        _check_members(members, packed)
        for member in sorted(members, key=lambda member: member.filename):
            with archive.open(member) as file:
                yield member.filename, file.read(member.file_size + 1)


def _check_members(members: list[ZipInfo], packed: int) -> None:
    """By their stated sizes, beyond which zipfile does not read."""
    allowed = min(MAX_ARCHIVE_BYTES, max(MAX_PACKING * packed, MAX_FILE_BYTES))
    if (size := sum(member.file_size for member in members)) > allowed:
        raise UsageError(f"the archive unpacks to {size:,} bytes; its limit is {allowed:,}")
    for member in members:
        if member.file_size > MAX_FILE_BYTES:
            raise UsageError(f"{member.filename!r} is larger than {MAX_FILE_BYTES:,} bytes")
        # zipfile unpacks the other methods with no bound on memory.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise UsageError(f"{member.filename!r} is not packed with Deflate")
