import json
from collections import Counter

import numpy as np
import pytest

from ngg_stream.study.svejo_learners import stratified_split


@pytest.mark.parametrize(("scheme", "shares"), [("70/15/15", (14, 3, 3)), ("9:1", (18, 0, 2))])
def test_splits_are_stratified_and_disjoint(scheme, shares):
    labels = [("a",)] * 100 + [("b",)] * 40 + [("a", "b")] * 20
    split = stratified_split(labels, scheme, np.random.default_rng(1))
    parts = (split.train, split.development, split.test)
    assert sorted(np.concatenate(parts)) == list(range(160))
    for part, share in zip(parts, shares, strict=True):
        due = Counter({("a",): 5 * share, ("b",): 2 * share, ("a", "b"): share})
        assert Counter(labels[row] for row in part) == due


def test_the_user_helps_when_only_the_user_tells(cli, tmp_path):
    data = tmp_path / "posts.jsonl"
    rows = [
        {"id": str(n), "text": f"post {n // 2}", "user_id": f"u{n % 2}", "label": "ab"[n % 2]}
        for n in range(120)
    ]
    data.write_text("\n".join(map(json.dumps, rows)))
    found = json.loads(cli("ablation", data, "--runs", 2, "--sample", 100, "--json").out)
    assert found["posts"] == 100
    assert found["absent"] == ["+ tags", "+ media type", "+ tag trigrams"]
    f1 = {(r["learner"], r["features"]): r["macro"]["f1"] for r in found["results"]}
    for learner in ["naive Bayes", "maximum entropy", "perceptron", "MIRA"]:
        assert f1[learner, "words"] < 0.75
        assert f1[learner, "+ user, user × tag"] == 1
    assert f1["ngg-stream", "text"] < f1["ngg-stream", "all fields"]


def test_tables_repeat_and_are_inert(cli, train_file):
    first, second = (cli("ablation", train_file, "--runs", 1, "--split", "9:1") for _ in range(2))
    assert first == second
    assert "MIRA: words" in first.out
    assert "\x1b" not in first.out


def test_too_few_posts_are_refused(cli, train_file):
    assert "at least 20" in cli("ablation", train_file, "--sample", 5).failure()
