"""What part each code point plays in a word.

The ranges are part of the stored format. They are spelled out because Unicode's tables change
between Python versions, and a post must unmerge exactly as it merged.
"""

import numpy as np

LETTER, ALONE, PUNCTUATION, SPACE = range(4)
"""Letters run together; an ALONE or PUNCTUATION character is a word by itself."""

_ALONE = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x20A0, 0x2BFF),  # symbols
    (0x2E80, 0x9FFF),  # kana, Han
    (0xF900, 0xFAFF),
    (0x1F000, 0x1FAFF),  # emoji
    (0x20000, 0x3FFFE),
)
_PUNCTUATION = (
    *((0x21, 0x2F), (0x3A, 0x40), (0x5B, 0x60), (0x7B, 0x7E), (0xA1, 0xBF)),
    *((0x0589, 0x0589), (0x060C, 0x060C), (0x061B, 0x061F), (0x06D4, 0x06D4)),  # Armenian, Arabic
    *((0x0964, 0x0965), (0x0F0B, 0x0F14), (0x1360, 0x1368)),  # Devanagari, Tibetan, Ethiopic
    *((0x2010, 0x205E), (0x2E00, 0x2E7F), (0x3001, 0x3004), (0x3008, 0x3020), (0x30FB, 0x30FB)),
)
_SPACE = (
    *((0x00, 0x20), (0x7F, 0xA0), (0x2000, 0x200F), (0x2028, 0x202F), (0x205F, 0x206F)),
    *((0x3000, 0x3000), (0xFE00, 0xFE0F), (0xFEFF, 0xFEFF)),
)

INVISIBLE = [
    *(0xAD, 0x061C, 0x200B, 0x200E, 0x200F, 0xFEFF),
    *(*range(0x202A, 0x202F), *range(0x2060, 0x206A), *range(0xD800, 0xE000)),
]
"""Soft hyphens, marks of direction, lone surrogates and the like."""

SEPARATOR = "\x1f"
"""Between the fields of a document. It is white space, so no normalised field holds one."""

LAST_LISTED = 0x3FFFF
"""Higher code points count as this one, a letter."""


def _kinds() -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
    kinds = np.full(LAST_LISTED + 1, LETTER, np.uint8)
    for kind, ranges in ((ALONE, _ALONE), (PUNCTUATION, _PUNCTUATION), (SPACE, _SPACE)):
        for first, last in ranges:
            kinds[first : last + 1] = kind
    return kinds


KINDS = _kinds()


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where each word of `text` starts and ends."""
    kinds = KINDS[[min(ord(character), LAST_LISTED) for character in text]]
    joined = np.zeros(len(text) + 1, bool)
    joined[1:-1] = (kinds[1:] == LETTER) & (kinds[:-1] == LETTER)
    starts = np.flatnonzero((kinds != SPACE) & ~joined[:-1])
    ends = np.flatnonzero((kinds != SPACE) & ~joined[1:]) + 1
    return list(zip(starts.tolist(), ends.tolist(), strict=True))
