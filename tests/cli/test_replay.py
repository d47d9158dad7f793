import json
import shutil

import pytest

from tests.cli.conftest import write_posts


@pytest.fixture
def stream(tmp_path):
    return write_posts(tmp_path / "stream.jsonl", "s", 450)


@pytest.mark.parametrize(("delay", "before_a_model"), [(0, 100), (150, 200)])
def test_every_post_is_labelled_before_it_is_learned(cli, stream, delay, before_a_model):
    out = stream.with_name("out.jsonl")
    scores = json.loads(cli("replay", stream, "--json", "--predictions", out, "--delay", delay).out)
    rows, records = ([*map(json.loads, path.read_text().splitlines())] for path in (stream, out))
    assert [record["id"] for record in records] == [row["id"] for row in rows]
    unanswered = [at for at, record in enumerate(records) if record.get("reason") == "no_model"]
    assert unanswered == list(range(before_a_model))
    right = [record["labels"] == [row["label"]] for record, row in zip(records, rows, strict=True)]
    assert scores["accuracy"] == scores["micro_f1"] == sum(right) / 450 > 0.5
    assert scores["accuracy_last_four_fifths"] == sum(right[90:]) / 360
    assert scores["drift_events"] == []


def test_rows_without_text_are_learned_but_not_scored(cli, stream):
    with stream.open("a") as file:
        file.write('{"id": "s1", "withdraw": true}\n' * 150 + '{"id": "s1", "label": "food"}\n')
    result = cli("replay", stream, "--json")
    assert json.loads(result.out)["posts"] == 450
    assert "'s1': the model remembers no post" in result.err


def test_plot(cli, stream):
    named = shutil.copy(stream, stream.with_name("$a^^$.jsonl"))
    picture = stream.with_name("accuracy.png")
    assert "last four fifths" in cli("replay", named, "--plot", picture).out
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_outputs_are_checked_first(cli, stream):
    assert "different files" in cli("replay", stream, "--predictions", stream).failure()
    assert ".png" in cli("replay", stream, "--plot", stream.with_name("a.txt")).failure()
    assert "does not exist" in cli("replay", stream, "--plot", stream.parent / "a/b.png").failure()
