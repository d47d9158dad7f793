"""What people would use instead: fastText, and a linear SVM on TF-IDF.

Both read NFKC, case-folded text of up to 5,000 characters, and always give their top label.
"""

import re
import tempfile
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

MAX_CHARACTERS = 5000
_CJK = re.compile("[\\u3040-\\u30ff\\u3400-\\u9fff]")
Labels = Sequence[Collection[str]]


def prepare(texts: Sequence[str]) -> list[str]:
    """Normalise texts, and put each on one line, as fastText requires."""
    return [
        unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold().replace("\n", " ")
        for text in texts
    ]


def split_cjk(texts: Sequence[str]) -> list[str]:
    """Make each Han and kana character a word, without which the peers do far worse."""
    return [_CJK.sub(r" \g<0> ", text) for text in texts]


@dataclass
class FastText:
    """Supervised fastText. The defaults are word bigrams at its own default dimension."""

    multilabel: bool = False
    dimension: int = 100
    epochs: int = 10
    rate: float = 0.5
    word_ngrams: int = 2
    subwords: bool = False
    threshold: float = 0.5
    """The probability that a label other than the top one needs, if `multilabel`."""

    def fit(self, texts: Sequence[str], labels: Labels) -> Self:
        import fasttext

        # Labels are numbered, since fastText would split a name at its spaces.
        tokens = {name: f"__label__{n}" for n, name in enumerate(sorted(set().union(*labels)))}
        self._names = {token: name for name, token in tokens.items()}
        lines = [
            " ".join([*(tokens[name] for name in names), text]) + "\n"
            for text, names in zip(prepare(texts), labels, strict=True)
        ]
        # It learns in file order, so a file sorted by label or time would handicap it.
        np.random.default_rng(0).shuffle(lines)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "train.txt")
            path.write_text("".join(lines), encoding="utf-8")
            self.model = fasttext.train_supervised(
                str(path),
                dim=self.dimension,
                epoch=self.epochs,
                lr=self.rate,
                wordNgrams=self.word_ngrams,
                minn=2 if self.subwords else 0,
                maxn=5 if self.subwords else 0,
                loss="ova" if self.multilabel else "softmax",
                thread=12,  # With one, it leaves most of its matrix unset and ends in NaN.
                verbose=0,
            )
        return self

    def predict(self, texts: Sequence[str]) -> list[list[str]]:
        tokens, scores = self.model.predict(prepare(texts), k=-1 if self.multilabel else 1)
        return [
            [
                self._names[token]
                for rank, (token, score) in enumerate(zip(*ranking, strict=True))
                if rank == 0 or score >= self.threshold
            ]
            for ranking in zip(tokens, scores, strict=True)
        ]


@dataclass
class TfidfSvm:
    """One-versus-rest LinearSVC on word 1- and 2-grams and character 2- to 5-grams."""

    multilabel: bool = False
    c: float = 1.0
    threshold: float = 0.0
    """The margin that a label other than the top one needs, if `multilabel`."""

    def fit(self, texts: Sequence[str], labels: Labels) -> Self:
        self._binarizer = MultiLabelBinarizer()
        self.model = make_pipeline(
            make_union(
                TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", sublinear_tf=True),
                TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
            ),
            OneVsRestClassifier(LinearSVC(C=self.c, random_state=0)),
        ).fit(prepare(texts), self._binarizer.fit_transform(labels))
        return self

    def predict(self, texts: Sequence[str]) -> list[list[str]]:
        margins = self.model.decision_function(prepare(texts))
        chosen = (margins > self.threshold) & self.multilabel
        chosen[np.arange(len(texts)), margins.argmax(axis=1)] = True
        return [list(names) for names in self._binarizer.inverse_transform(chosen)]


def fasttext_candidates(multilabel: bool, *, subwords: bool) -> list[FastText]:
    """The settings among which fastText gets its best. Subwords are slow on large corpora."""
    candidates = [
        FastText(multilabel, dimension=32, epochs=10, rate=0.5),
        FastText(multilabel, dimension=32, epochs=50, rate=1.0),
        FastText(multilabel, dimension=32, epochs=50, rate=1.0, word_ngrams=1),
    ]
    if subwords:
        candidates.append(FastText(multilabel, dimension=32, epochs=25, rate=1.0, subwords=True))
    return candidates


def svm_candidates(multilabel: bool) -> list[TfidfSvm]:
    """The settings among which the SVM gets its best."""
    thresholds = (0.0, -0.2, -0.4) if multilabel else (0.0,)
    return [TfidfSvm(multilabel, c, threshold) for c in (0.2, 1.0) for threshold in thresholds]
