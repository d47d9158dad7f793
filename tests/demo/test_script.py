import json
import os
from collections import Counter

import pytest

from ngg_stream.demo.run import SAMPLE
from ngg_stream.demo.script import Part, Script
from ngg_stream.errors import UsageError


def script_of(tmp_path, rows, on_skip=pytest.fail):
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Script(path, on_skip)


def rows_of(labels, count):
    return [{"text": f"{labels} number {i}", "labels": labels} for i in range(count)]


def test_the_sample_has_distinct_posts_and_a_topic_to_hold_back():
    script = Script(SAMPLE, pytest.fail)

    assert len({row.post.text for part in Part for row in script.rows(part)}) == 400
    assert script.sizes[Part.NEW_LESSONS] == 64


def test_a_file_sorted_by_label_is_split_within_each_label(tmp_path):
    script = script_of(tmp_path, rows_of(["a"], 100) + rows_of(["b"], 50) + rows_of(["c"], 25))

    assert {part: Counter(row.labels[0] for row in script.rows(part)) for part in Part} == {
        Part.LESSONS: {"a": 80, "c": 20},
        Part.POSTS: {"a": 20, "c": 5},
        Part.NEW_LESSONS: {"b": 40},
        Part.NEW_POSTS: {"b": 10},
    }


def test_no_topic_is_held_back_if_the_others_would_go_with_it(tmp_path):
    script = script_of(tmp_path, rows_of(["a", "b"], 50) + rows_of(["a", "c"], 50))

    assert script.new_topic is None
    assert script.sizes == {Part.LESSONS: 80, Part.POSTS: 20}


def test_the_smallest_file_is_the_one_that_the_refusal_asks_for(tmp_path):
    assert script_of(tmp_path, rows_of(["a"], 6) + rows_of(["b"], 6)).sizes[Part.POSTS] == 2
    with pytest.raises(UsageError, match="two labels with at least 6 distinct posts each"):
        script_of(tmp_path, rows_of(["a"], 6) + rows_of(["b"], 5) + rows_of(["c"], 1) * 50)


def test_a_skipped_row_is_reported_once(tmp_path):
    skipped = []
    script = script_of(
        tmp_path, [{"text": "x"}, *rows_of(["a"], 9), *rows_of(["b"], 9)], skipped.append
    )

    assert len(list(script.rows(Part.LESSONS))) == 16
    assert len(skipped) == 1


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UsageError, match="regular file"):
        Script(tmp_path / "pipe", pytest.fail)
