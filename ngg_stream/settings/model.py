"""Settings of the model: what it reads, how it learns, and when it gives a label."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class Recipe(Struct, frozen=True, kw_only=True):
    """How posts become graphs. A model keeps the recipe that it was made with."""

    n: Annotated[int, Meta(ge=1, le=16, description="Characters in an n-gram.")] = 3


class Learning(Struct, frozen=True, kw_only=True):
    """How feedback changes the model."""

    mode: Annotated[
        Literal["auto", "single", "multi"],
        Meta(description="One label a post, or any number; auto follows the data."),
    ] = "auto"
    min_examples: Annotated[
        int, Meta(ge=1, description="Distinct examples that a label needs before it is given out.")
    ] = 5


class Labelling(Struct, frozen=True, kw_only=True):
    """When a label is given out."""

    min_confidence: Annotated[
        float, Meta(ge=0, le=1, description="Abstain when the best label is less probable.")
    ] = 0.0
    thresholds: Annotated[
        dict[str, Annotated[float, Meta(ge=0, le=1)]],
        Meta(description="The probability that a label needs, as LABEL=VALUE."),
    ] = {}
