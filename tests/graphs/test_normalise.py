import pytest

from ngg_stream.graphs.normalise import MAX_CHARACTERS, SEPARATOR, documents, normalise
from ngg_stream.records.types import Post


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        (" A\t b\u00a0c\r\n", "a b c"),
        ("Cafe\u0301 Ｃａｆé STRAẞE", "café café strasse"),
        ("<P>R&amp;D <b>wi</b>ns<br/>caf&eacute;</p>", "r&d wins café"),
        ("a<script>var b</script><!-- c -->d", "a d"),
        ("Acme <ACM> 1 < 2 > 0", "acme <acm> 1 < 2 > 0"),
        ("@Ann see HTTPS://example.org/a?b=1 or a@example.org", "@ see http or a@example.org"),
        ("看http://example.org/a很好@ann你好", "看http很好@你好"),
        ("http://example.org/a😀", "http😀"),
        ("\u202bשלום\u202c \u061cسلام\u200f", "שלום سلام"),
        ("👩\u200d🚀", "👩\u200d🚀"),
        ("a\ud800", "a"),
    ],
    ids=ascii,
)
def test_the_normal_form(text, normal):
    assert normalise(text) == normal


def test_no_field_can_pass_for_another():
    text = f"a{SEPARATOR}b"
    (document,) = documents([Post(text=text, tags=(text,), user_id=text, media_type=text)])
    assert document.count(SEPARATOR) == 3


@pytest.mark.parametrize(
    "unit", ["<a ", "<script>a", "<!--", "&a", "1", "@", "\u0301\u0316", "\u0f73"], ids=ascii
)
def test_a_huge_post_is_cut(unit):
    (document,) = documents(["&#" + unit * 500_000])
    assert len(document) <= MAX_CHARACTERS + 2
