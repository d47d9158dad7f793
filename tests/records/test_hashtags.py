import pytest

from ngg_stream.records.hashtags import Hashtags
from ngg_stream.records.types import Post

HASHTAGS = Hashtags({"#Goal": "sport", "yum": "food", "खेल": "sport"})


@pytest.mark.parametrize(
    ("text", "left", "label"),
    [
        ("late #GOAL, #wow #goal", "late ,", "sport"),
        ("late #wow#goal", "late", "sport"),
        ("आज #खेल", "आज", "sport"),
        ("late #goals", "late", None),
        ("late #goal #yum", "late", None),
        ("so true RT @a: late #goal", "so true RT @a: late", None),
        ("art @a #goal", "art @a", "sport"),
        ("#goal", "", None),
        ("C# it&#39;s http://a.example/#goal", "C# it&#39;s http://a.example/#goal", None),
    ],
)
def test_exactly_one_hashtag_labels_a_post_and_all_are_removed(text, left, label):
    bare, given = HASHTAGS.split(Post(text=text))
    assert (bare.text.strip(), given) == (left, label)


def test_tags_do_not_give_the_label_away():
    post = Post(title="late #goal #wow", tags=("Goal", "wow", "#other", "derby"))
    assert HASHTAGS.split(post) == (Post(title="late  ", tags=("derby",)), "sport")
