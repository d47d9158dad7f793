"""Seeded posts on invented topics: easy to learn, and the same on every run."""

import json
import random
from functools import cache

from ngg_stream.records.types import Feedback, Post

LABELS = ("food", "money", "sport")


@cache
def _vocabulary(seed, size):
    chance = random.Random(f"vocabulary {seed}")
    return ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(size)]


_COMMON = _vocabulary("", 60)


def text_about(chance, *labels):
    """Five words of each label's own, among four that any post may have."""
    words = chance.sample(_COMMON, 4)
    for label in labels:
        words += chance.sample(_vocabulary(label, 20), 5)
    chance.shuffle(words)
    return " ".join(words)


def feedback(count, labels=LABELS, *, seed="a", **fields):
    """The labels take turns. Each seed gives other ids and texts; `fields` go into every post."""
    chance = random.Random(seed)
    pieces = []
    for number in range(count):
        label, post_id = labels[number % len(labels)], f"{seed}-{number}"
        post = Post(id=post_id, text=text_about(chance, label), **fields)
        pieces.append(Feedback(post_id, (label,), post))
    return pieces


def noisy_feedback(count, labels=LABELS, *, seed="a"):
    """Labels in random order, and posts that borrow other labels' words: some are ambiguous."""
    chance = random.Random(seed)
    pieces = []
    for number in range(count):
        label, post_id = chance.choice(labels), f"{seed}-{number}"
        topics = [label if chance.random() < 0.5 else chance.choice(labels) for _ in range(6)]
        words = [chance.choice(_vocabulary(topic, 20)) for topic in topics]
        post = Post(id=post_id, text=" ".join(words + chance.sample(_COMMON, 2)))
        pieces.append(Feedback(post_id, (label,), post))
    return pieces


def posts(pieces):
    return [piece.post for piece in pieces]


def truth(pieces):
    return [list(piece.labels) for piece in pieces]


def messages(pieces):
    """For the feedback topic. Only the text of a post is sent."""
    return [
        json.dumps({"id": piece.id, "text": piece.post.text, "labels": piece.labels}).encode()
        for piece in pieces
    ]
