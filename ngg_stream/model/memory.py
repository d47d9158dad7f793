"""The remembered posts. The class graphs are a pure function of them."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from ngg_stream.graphs.class_graphs import Item
from ngg_stream.model.head import NO_LABEL

_BYTES_PER_POST = 700  # the objects around its strings, and its places in the dictionaries
_BYTES_PER_MARK = 200
_BYTES_PER_WIDE_CHARACTER = 4  # with the UTF-8 copy that a string keeps once it has been stored


class Arrival(Struct, array_like=True, frozen=True, order=True, gc=False):
    """When and where a piece of feedback came. Outside Kafka the partition is -1."""

    milliseconds: int
    partition: int = -1
    offset: int = 0


class Remembered(Struct, array_like=True, frozen=True, gc=False, tag=0):
    """A post in its normal form, with its labels."""

    serial: int
    """Unique to this record: versions refer to it."""
    moment: int
    """The serial at which the labels came. Renaming a label keeps it."""
    id: str
    text: str
    metadata: str
    user: str
    labels: tuple[str, ...]
    """Sorted."""
    text_came: Arrival
    labels_came: Arrival

    @property
    def document(self) -> str:
        return self.text + self.metadata

    @property
    def classes(self) -> tuple[str, ...]:
        return self.labels or (NO_LABEL,)


class Drop(Struct, array_like=True, frozen=True, gc=False, tag=1):
    """Remove a post, from the kept versions too."""

    id: str


class Mark(Struct, array_like=True, frozen=True, gc=False, tag=2):
    """When the last word on an id came, where no remembered post says so."""

    id: str
    came: Arrival | None
    """None removes the mark."""


Edit = Remembered | Drop | Mark


def items_of(posts: Iterable[Remembered]) -> set[Item]:
    """What the graphs merge for these posts: each text once a label, however often it came."""
    return {item for post in posts for item in _items(post)}


def _items(post: Remembered) -> list[Item]:
    items = [(post.text, "", label) for label in post.classes]
    if post.metadata:
        items += [(post.text, post.metadata, label) for label in post.classes]
    return items


def weight_of(post: Remembered) -> int:
    """Roughly the bytes that it takes. Unlike `sys.getsizeof`, it never changes."""
    text = len(post.text) * (1 if post.text.isascii() else _BYTES_PER_WIDE_CHARACTER)
    strings = text + len(post.metadata) + len(post.id) + len(post.user)
    return _BYTES_PER_POST + strings + 200 * len(post.labels)


class Memory:
    """Posts by id, oldest first, and those that only kept versions still refer to."""

    def __init__(self) -> None:
        self.posts: dict[str, Remembered] = {}
        self.retired: dict[str, list[Remembered]] = {}
        self.marks: dict[str, Arrival] = {}
        self.next_serial = 0
        self.items: dict[Item, int] = {}
        """How many posts stand behind each item in the graphs."""
        self.post_counts: Counter[str] = Counter()
        self.post_bytes = self.retired_bytes = 0
        self._unmerged: dict[Item, bool] = {}

    @property
    def mark_bytes(self) -> int:
        return _BYTES_PER_MARK * len(self.marks)

    def is_unseen(self, post: Remembered) -> bool:
        """Neither a correction, nor a repeat of a text under the same label."""
        return post.id not in self.posts and (post.text, "", post.classes[0]) not in self.items

    def apply(self, edit: Edit) -> None:
        if isinstance(edit, Mark):
            self.marks.pop(edit.id, None)
            if edit.came is not None:
                self.marks[edit.id] = edit.came
            return
        if earlier := self.posts.pop(edit.id, None):
            self._count(earlier, -1)
        if isinstance(edit, Drop):
            self.retired_bytes -= sum(map(weight_of, self.retired.pop(edit.id, ())))
            return
        if earlier:
            self.retire(earlier)
        if self.marks:
            self.marks.pop(edit.id, None)
        self.posts[edit.id] = edit
        self.next_serial = max(self.next_serial, edit.serial + 1)
        self._count(edit, 1)

    def replace(self, posts: Iterable[Remembered]) -> None:
        """Remember just `posts`, in their order. The others are kept for versions."""
        before, self.posts = self.posts, {post.id: post for post in posts}
        for post in before.values():
            if self.posts.get(post.id) is not post:
                self._count(post, -1)
                self.retire(post)
        for post in self.posts.values():
            if before.get(post.id) is not post:
                self._count(post, 1)
                self.next_serial = max(self.next_serial, post.serial + 1)
        self.keep_retired(p for p in self.all_retired() if self.posts.get(p.id) is not p)

    def retire(self, post: Remembered) -> None:
        self.retired.setdefault(post.id, []).append(post)
        self.retired_bytes += weight_of(post)

    def all_retired(self) -> list[Remembered]:
        return [post for posts in self.retired.values() for post in posts]

    def keep_retired(self, posts: Iterable[Remembered]) -> None:
        kept = list(posts)
        self.retired, self.retired_bytes = {}, 0
        for post in kept:
            self.retire(post)

    def take_difference(self) -> tuple[list[Item], list[Item]]:
        """What the graphs must unmerge and merge to catch up, since this was last called."""
        pending, self._unmerged = self._unmerged, {}
        gone = [item for item, is_new in pending.items() if not is_new]
        return gone, [item for item, is_new in pending.items() if is_new]

    def _count(self, post: Remembered, sign: int) -> None:
        self.post_bytes += sign * weight_of(post)
        for label in post.labels:
            self.post_counts[label] += sign
            if sign < 0 and not self.post_counts[label]:
                del self.post_counts[label]
        for item in _items(post):
            before = self.items.get(item, 0)
            if before + sign:
                self.items[item] = before + sign
            else:
                del self.items[item]
            # An item that goes and comes back within a batch keeps its word weights.
            if not (before and before + sign) and self._unmerged.pop(item, None) is None:
                self._unmerged[item] = sign > 0
