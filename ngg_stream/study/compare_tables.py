"""A comparison in words and cells, for the terminal and the report alike."""

from ngg_stream.study.compare import NAIVE_BAYES, OWN_HEAD, SVM, Comparison

Cells = tuple[list[str], list[list[str]]]
"""A header and rows."""


def summary(found: Comparison) -> list[str]:
    lines = [
        f"{found.posts:,} {found.kind} posts of {found.classes:,} labels, in "
        f"{found.protocol.folds} folds; the largest label has {found.largest_class_share:.1%}.",
        f"Bags keep the tokens of more than {100 * found.min_frequency:g}% of the training posts.",
    ]
    lines += [f"Left out, {cause}: {count:,}." for cause, count in found.left_out.items()]
    return lines + [
        f"The SVM on {result.name} did not converge in {result.unconverged_folds} of the folds."
        for result in found.results
        if result.unconverged_folds
    ]


def accuracies(found: Comparison) -> Cells:
    header = ["model", "naive Bayes", "SVM", "own head", "features", "seconds a fold"]
    return header, [
        [
            result.name,
            *(
                f"{result.accuracy[name]:.1%}" if name in result.accuracy else "-"
                for name in (NAIVE_BAYES, SVM, OWN_HEAD)
            ),
            f"{result.features:,}",
            f"{result.fold_seconds:.2f}",
        ]
        for result in found.results
    ]


def training_times(found: Comparison) -> Cells:
    header = ["training seconds, by posts", *(f"{n:,}" for n in found.results[0].training_seconds)]
    return header, [
        [result.name, *(f"{seconds:.3f}" for seconds in result.training_seconds.values())]
        for result in found.results
    ]
