"""The routes for the people who own the labels: posts to review, and quality by label."""

from collections.abc import Callable
from threading import Lock
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from ngg_stream.errors import UnavailableError
from ngg_stream.model.quality import Report
from ngg_stream.services.api.bodies import json_answer
from ngg_stream.services.api.schema import Schemas
from ngg_stream.services.operations import named_in_erasures
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.store.status import read_status
from ngg_stream.stream.uncertain import UncertainPost, uncertain_posts

_WAIT_FOR_TURN_SECONDS = 3


def router(
    settings: ServiceSettings, needs_token: Callable[..., object], schemas: Schemas
) -> APIRouter:
    """`needs_token` is the dependency that refuses a request without the token."""
    routes = APIRouter(prefix="/v1")
    # Each reading holds Kafka connections and a thread, so they take turns.
    turn = Lock()

    @routes.get(
        "/queue",
        dependencies=[Depends(needs_token)],
        **schemas.operation(None, list[UncertainPost]),
    )
    def queue(
        limit: Annotated[int, Query(ge=1, le=50)] = 25,
        below: Annotated[float, Query(ge=0, le=1, description="Confidence to stay under.")] = 0.9,
    ) -> Response:
        """Recent posts without feedback, least confident first, with their label records."""
        if not turn.acquire(timeout=_WAIT_FOR_TURN_SECONDS):
            raise UnavailableError("the queue is being read for another request")
        try:
            # The posts topic still holds erased posts, and an answer would teach one again.
            erased = named_in_erasures(settings)
            return json_answer(uncertain_posts(settings, below, limit, hidden=erased))
        finally:
            turn.release()

    @routes.get("/quality", **schemas.operation(None, Report | None))
    def quality() -> Response:
        """The serving head on held-out posts, by label, with its confusions. Null without one."""
        return json_answer(read_status(settings, settings.name).quality)

    return routes
