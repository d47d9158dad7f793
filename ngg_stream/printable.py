"""Users' text, made inert for a terminal."""


def printable(text: str) -> str:
    """Spell out line breaks and control codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
