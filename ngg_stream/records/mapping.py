"""Where other people's records keep our fields."""

import re
from collections.abc import Mapping

from ngg_stream.errors import RecordError, UsageError
from ngg_stream.records.wire import WirePost

_DOT = re.compile(r"(?<!\\)\.")
_POSITION = re.compile(r"[0-9]{1,9}")
_ALIASES = {"summary": "text", "label": "labels", "categories": "labels"}
_LABEL_RECORD_MARKS = ("model", "scores")


class FieldMapping:
    """Picks our fields out of a record.

    >>> FieldMapping({"tags": "topics.*.name"}, WirePost).apply({"topics": [{"name": "art"}]})
    {'tags': ['art']}
    """

    def __init__(self, paths: Mapping[str, str], shape: type[WirePost]) -> None:
        """A field that is not in `paths` keeps its name; one with an empty path is not read."""
        fields = shape.__struct_fields__
        known = [name for name in fields if name not in (*_ALIASES, *_LABEL_RECORD_MARKS)]
        self._steps = {name: [name] for name in fields if _ALIASES.get(name, name) not in paths}
        for field, path in paths.items():
            if field not in known:
                raise UsageError(f"{field!r} cannot be mapped: choose from {', '.join(known)}")
            if path:
                self._steps[field] = [step.replace("\\.", ".") for step in _DOT.split(path)]
                if "" in self._steps[field]:
                    raise UsageError(f"the path of {field}, {path!r}, has an empty step")

    def apply(self, record: object) -> dict[str, object]:
        if not isinstance(record, dict):
            raise RecordError("wrong_type", "wrong type: the record is not an object")
        found = ((field, _follow(record, steps)) for field, steps in self._steps.items())
        return {field: value for field, value in found if value is not None}


def _follow(value: object, steps: list[str]) -> object:
    """None where the path leads nowhere."""
    for taken, step in enumerate(steps, 1):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step == "*":
            rest = steps[taken:]
            return [_follow(item, rest) for item in value]
        elif isinstance(value, list) and _POSITION.fullmatch(step) and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value
