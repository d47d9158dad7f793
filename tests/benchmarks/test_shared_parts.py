import gzip
import json

import pytest

from benchmarks.corpora import corpus_names, load_corpus
from benchmarks.peers import FastText, TfidfSvm
from benchmarks.timing import print_speeds, time_in_turn


def test_a_corpus_is_split_by_its_field(tmp_path):
    rows = [("a", "test"), ("b", "train"), ("b", "test"), ("a", "test")]
    lines = [json.dumps({"title": "T", "text": t, "labels": ["x"], "split": s}) for t, s in rows]
    (tmp_path / "tiny.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert corpus_names(tmp_path) == ["tiny"]
    corpus = load_corpus(tmp_path, "tiny")
    assert (corpus.train.texts, corpus.test.texts) == (["T b"], ["T a", "T b", "T a"])
    assert corpus.unseen_texts() == ["T a"]


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("peer", ["svm", "fasttext"])
def test_a_peer_learns(peer, multilabel):
    if peer == "svm":
        model = TfidfSvm(multilabel)
    else:
        pytest.importorskip("fasttext", reason="install ngg-stream[bench]")
        model = FastText(multilabel, dimension=10, epochs=50, word_ngrams=1)
    examples = {"garlic\nsoup": ["hot food"], "late goal": ["sport"]}
    if multilabel:
        examples["goal soup"] = ["hot food", "sport"]
    model.fit(list(examples) * 100, list(examples.values()) * 100)
    given = model.predict([text.upper() for text in examples])
    assert list(map(sorted, given)) == list(examples.values())


def test_contenders_take_turns_and_the_first_round_is_not_counted(capfd):
    costs, spent = iter([100, 100, 1, 4, 2, 4, 4, 5]), []

    def run():
        spent.append(next(costs))

    seconds = time_in_turn({"ours": run, "peer": run}, 3, clock=lambda: sum(spent))
    assert seconds == {"ours": [1, 2, 4], "peer": [4, 4, 5]}
    print_speeds(seconds, 100)
    assert capfd.readouterr().out.splitlines()[-1].split() == ["peer", "25", "20", "25", "2.00x"]
