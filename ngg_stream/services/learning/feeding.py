"""From feedback messages to the learner."""

from collections.abc import Sequence

from msgspec.structs import replace

from ngg_stream.errors import RecordError
from ngg_stream.model.learner import Learner
from ngg_stream.model.memory import Arrival
from ngg_stream.records.decode import decode_feedback, decode_post, fallback_id
from ngg_stream.records.hashtags import Hashtags, is_blank
from ngg_stream.records.types import Feedback, Source
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.dead_letters import Rejection
from ngg_stream.stream.feedback import FeedbackReader, Message
from ngg_stream.stream.formats import AsJson, feedback_as_json, posts_as_json
from ngg_stream.stream.read_back import NO_SUCH_SOURCE, SOURCE_EXPIRED


def feed(
    learner: Learner, reader: FeedbackReader, messages: Sequence[Message], settings: ServiceSettings
) -> list[Rejection]:
    """Learn from `messages`, and move the learner's position past them. Returns those refused.

    If it raises an UnavailableError, the learner is as it was.
    """
    rejections: list[Rejection] = []
    decoded: list[tuple[Message, Feedback]] = []
    as_json = feedback_as_json(settings)
    for message in messages:
        try:
            decoded.append((message, decode_feedback(as_json(message), message.key())))
        except RecordError as error:
            rejections.append((message, RecordError(error.reason, error.detail)))
    if any(piece.source for _, piece in decoded):
        decoded = _with_late_posts(decoded, learner, reader, posts_as_json(settings), rejections)
    if settings.hashtags:
        decoded = _without_hashtags(decoded, Hashtags(settings.hashtags), rejections)

    arrivals = [Arrival(m.timestamp()[1], m.partition(), m.offset()) for m, _ in decoded]
    refused = learner.learn([piece for _, piece in decoded], arrivals)
    history = learner.state.history
    offsets = history.position.feedback | {m.partition(): m.offset() + 1 for m in messages}
    history.position = replace(history.position, feedback=offsets)
    return rejections + [(decoded[index][0], error) for index, error in refused]


def _without_hashtags(
    decoded: list[tuple[Message, Feedback]], hashtags: Hashtags, rejections: list[Rejection]
) -> list[tuple[Message, Feedback]]:
    usable = []
    for message, piece in decoded:
        piece.post = piece.post and hashtags.split(piece.post)[0]
        if piece.post and is_blank(piece.post):
            rejections.append((message, RecordError("empty_post", "the post is only hashtags")))
        else:
            usable.append((message, piece))
    return usable


def _with_late_posts(
    decoded: list[tuple[Message, Feedback]],
    learner: Learner,
    reader: FeedbackReader,
    as_json: AsJson,
    rejections: list[Rejection],
) -> list[tuple[Message, Feedback]]:
    sources = [piece.source for _, piece in decoded if piece.source]
    found = dict(zip(sources, reader.read_back(sources), strict=True))
    usable, has_text = [], set()
    for message, piece in decoded:
        try:
            if piece.source:
                piece = _late_label(piece, piece.source, found[piece.source], as_json)
        except RecordError as error:
            # The text of a post that the model remembers is not needed.
            known = piece.id in has_text or piece.id in learner.state.memory.posts
            if not (known and error.reason in (SOURCE_EXPIRED, NO_SUCH_SOURCE)):
                rejections.append((message, RecordError(error.reason, error.detail)))
                continue
        if piece.post:
            has_text.add(piece.id)
        usable.append((message, piece))
    return usable


def _late_label(
    piece: Feedback, source: Source, original: Message | RecordError, as_json: AsJson
) -> Feedback:
    if isinstance(original, RecordError):
        raise original
    try:
        post = decode_post(as_json(original))
    except RecordError as error:
        raise RecordError("invalid_source", f"`source` is not a valid post: {error}") from None
    if (post.id or fallback_id(original.key(), source)) != piece.id:
        raise RecordError("invalid_source", "the post at `source` has another id")
    return Feedback(piece.id, piece.labels, post)
