"""Which of a file's columns, or keys, holds which field of a message."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence

from ngg_stream.corpus.layout import Layout
from ngg_stream.errors import UsageError

# For each field, the names that a message itself may use, then other usual ones, best first.
_MESSAGE_NAMES = {
    "id": ("id",),
    "title": ("title",),
    "text": ("text", "summary"),
    "labels": ("labels", "label", "categories"),
    "tags": ("tags",),
    "user_id": ("user_id",),
    "media_type": ("media_type",),
    "created_at": ("created_at",),
    "withdraw": ("withdraw",),
    "lang": ("lang",),
}
_OTHER_NAMES = {
    "id": ("post_id", "tweet_id", "doc_id"),
    "title": ("headline",),
    "text": (
        *("body", "content", "message", "tweet", "tweet_text"),
        *("sentence", "abstract", "description"),
    ),
    "labels": ("category", "class", "topic", "topics", "target"),
    "user_id": ("user", "author"),
    "lang": ("language",),
}
_FLAGS = {
    "id": "--id-column",
    "title": "--title-column",
    "text": "--text-column",
    "labels": "--label-column",
    "lang": "--lang-column",
}

Need = tuple[str, ...]
"""Fields of which a file must have at least one."""
TEXT: Need = ("text", "title")
LABELS: Need = ("labels", "withdraw")


def _fold(name: str) -> str:
    """Make `User ID`, `userId` and `user_id` one name."""
    return "".join(filter(str.isalnum, name.casefold()))


class Columns:
    """Finds fields by the names that the user gave, or else by their usual names in any case."""

    def __init__(self, layout: Layout, needs: Sequence[Need]) -> None:
        given = {
            "id": layout.id_column,
            "title": layout.title_column,
            "text": layout.text_column,
            "labels": layout.label_column,
            "lang": layout.lang_column,
        }
        self._given = {field: name for field, name in given.items() if name is not None}
        self._needs = needs
        self.need_labels = LABELS in needs
        self._label_separator = layout.label_separator
        self.passed_over = ""
        """What the latest `check` found, in words, if it had no use for some columns."""

    def find(self, names: Collection[str]) -> dict[str, str]:
        """Return the column of each field that has one. No column serves two fields."""
        found: dict[str, str] = {}
        # Given names go first, so that they take their column from the field it usually is.
        for field in {**self._given, **_MESSAGE_NAMES}:
            free = [name for name in names if name not in found.values()]
            column = _first_match(self._candidates(field), free)
            if column is not None:
                found[field] = column
        return found

    def check(self, names: Collection[str]) -> None:
        """Raise UsageError, naming the flag that settles it, if a needed column is missing."""
        found = self.find(names)
        listing = _listed(names) or "none"
        for field, name in self._given.items():
            if field not in found:
                raise UsageError(f"{_FLAGS[field]} {name!r} is not among the columns ({listing})")
        for need in self._needs:
            if found.keys().isdisjoint(need):
                raise UsageError(
                    f"no column of {need[0]} among {listing}; name it with {_FLAGS[need[0]]}"
                )
        read = ", ".join(f"{field} from {name!r}" for field, name in found.items())
        unread = _listed([name for name in names if name.strip() and name not in found.values()])
        self.passed_over = unread and f"read {read}; not read: {unread}"

    def suffice(self, names: Collection[str]) -> bool:
        """Tell whether `check` passes."""
        try:
            self.check(names)
        except UsageError:
            return False
        return True

    def fit_messages(self, names: Iterable[str]) -> bool:
        """Tell whether JSON objects with these keys are messages as they stand."""
        if self._given or self._label_separator:
            return False
        return all(name in _MESSAGE_NAMES[field] for name in names for field in self.find([name]))

    def split_labels(self, cell: str) -> list[str]:
        """Return the labels in one cell."""
        return split_cell(cell, self._label_separator)

    def _candidates(self, field: str) -> tuple[str, ...]:
        if field in self._given:
            return (self._given[field],)
        return _MESSAGE_NAMES[field] + _OTHER_NAMES.get(field, ())


def _listed(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in list(names)[:12])


def split_cell(cell: str, separator: str | None) -> list[str]:
    """Return the items of a cell, without surrounding white space or empty ones."""
    parts = cell.split(separator) if separator else [cell]
    return [item for item in map(str.strip, parts) if item]


def lookalikes(labels: Iterable[str]) -> list[list[str]]:
    """Return the groups of labels that differ only in case, width, outer spaces or a full stop."""
    groups: dict[str, list[str]] = {}
    for label in sorted(labels):
        key = unicodedata.normalize("NFKC", label).casefold().strip().removesuffix(".0")
        groups.setdefault(key.rstrip("."), []).append(label)
    return [group for group in groups.values() if len(group) > 1]


def _first_match(candidates: Iterable[str], names: Sequence[str]) -> str | None:
    folded = [_fold(name) for name in names]
    for candidate in candidates:
        if candidate in names:
            return candidate
        if (key := _fold(candidate)) and key in folded:
            return names[folded.index(key)]
    return None
