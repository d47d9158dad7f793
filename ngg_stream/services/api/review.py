"""The routes for the people who own the labels: posts to review, and quality by label."""

from collections.abc import Callable
from threading import Lock
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query, Response

from ngg_stream.errors import UnavailableError
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.store.status import read_status
from ngg_stream.stream.uncertain import uncertain_posts

_WAIT_FOR_TURN_SECONDS = 3


def router(settings: ServiceSettings, needs_token: Callable[..., object]) -> APIRouter:
    """`needs_token` is the dependency that refuses a request without the token."""
    routes = APIRouter(prefix="/v1", tags=["review"])
    # Each reading holds Kafka connections and a thread, so they take turns.
    turn = Lock()

    @routes.get("/queue", dependencies=[Depends(needs_token)])
    def queue(
        limit: Annotated[int, Query(ge=1, le=50)] = 25,
        below: Annotated[float, Query(ge=0, le=1, description="Confidence to stay under.")] = 0.9,
    ) -> Response:
        """Recent posts without feedback, least confident first, with their label records."""
        if not turn.acquire(timeout=_WAIT_FOR_TURN_SECONDS):
            raise UnavailableError("the queue is being read for another request")
        try:
            return _json(uncertain_posts(settings, below, limit))
        finally:
            turn.release()

    @routes.get("/quality")
    def quality() -> Response:
        """The serving head on held-out posts, by label, with its confusions. Null without one."""
        return _json(read_status(settings, settings.name).quality)

    return routes


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")
