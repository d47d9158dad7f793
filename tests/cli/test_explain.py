import io
import json
import re
import sys

import pytest

from ngg_stream import NGramGraphClassifier


def give_input(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_the_table_needs_no_colour(cli, model):
    result = cli("explain", "the goal striker soup", "--model", model)
    assert result.out.startswith("sport ")
    assert re.search(r"text: striker +\+\d", result.out)
    assert re.search(r"text: soup +-\d", result.out)
    assert "\x1b" not in result.out


def test_a_terminal_gets_colour_but_not_the_users_codes(cli, model, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    out = cli("explain", "orbit \x1b[2J rocket", "--tag", "\x1b[2J", "--model", model).out
    assert "\x1b[32m" in out
    assert "\x1b" not in re.sub(r"\x1b\[\d+m", "", out)


def test_json_of_a_chosen_label_from_standard_input(cli, model, monkeypatch):
    give_input(monkeypatch, b"goal striker\n")
    flags = ["--title", "soup", "--tag", "a", "--user-id", "7", "--label", "food", "--json"]
    why = json.loads(cli("explain", "-", "--model", model, *flags).out)
    assert why["label"] == "food"
    signs = [(span["field"], span["weight"] > 0) for span in why["spans"]]
    assert signs == [("title", True), ("text", False), ("text", False)]
    assert [each["value"] for each in why["metadata"]] == ["a", "7"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "neither"), (b"\xff", "UTF-8"), (b"a" * (2**20 + 1), "more than"), (b"goal", "'art'")],
    ids=["empty", "binary", "long", "label"],
)
def test_mistakes_get_one_line(cli, model, monkeypatch, data, cause):
    give_input(monkeypatch, data)
    assert cause in cli("explain", "--label", "art", "--model", model).failure()


def test_an_abstention_is_mentioned(cli, model):
    assert "no_evidence" in cli("explain", "?!", "--model", model).err


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_threshold_for_an_unknown_label_is_refused(cli, model, unseen_file, command):
    result = cli(command, unseen_file, "--model", model, "--thresholds", "sprot=0.5")
    assert "'sprot'" in result.failure()


def test_python_reads_a_file_from_train(model, unseen):
    loaded = NGramGraphClassifier.load(model)
    assert loaded.predict(unseen).tolist() == [row["label"] for row in unseen]
