"""The races, in the order in which they run and stand on the page. A race is a file in `races`."""

import ast
from pathlib import Path

_FOLDER = Path(__file__).parent / "races"
_SECTIONS = {
    "Whole jobs": "best_model best_text_model whole_job whole_table full_tables threads start_up interfaces unlike",
    "Deploying": "one_row predicting serving exporting",
    "Linear models": "sparse_softmax dense_softmax one_vs_all margins lasso lasso_path online text_features",
    "Ensembles of trees, and the network": "boosting boosting_large boosting_classes forest network",
    "Kernels, trees and neighbours": "kernel kernel_search tree neighbours",
    "The processor": "without_avx512 limits",
    "Accuracy": "published rare_classes which_model pairs_or_all",
    "Probabilities": "calibrators promises simulation",
    "Confusions": "clusters audit page",
    "Few labels, and a model's later life": "few_labels suggesting suggesting_large retraining drift",
    "Labels with structure": "label_tree growth hierarchy multi_label chains",
    "Files": "reading scaling",
    "Large data": "from_disk text_from_disk cluster device",
    "Encoders and small models": "encoders small_models",
}

# The page's summary: what each of these races must show. Their rows' headlines say what they did show.
MAIN_TARGETS = {
    "best_model": "ahead of AutoGluon by 0.3 points, at 0.98 of its log-loss, 20 times faster",
    "best_text_model": "ahead of the script by a point, 8 times faster",
    "whole_job": "10 times the script, at its accuracy or better; faster than tuned fastText",
    "sparse_softmax": "20 times the fastest peer, as a geometric mean",
    "dense_softmax": "5 times, likewise",
    "one_vs_all": "6 times, likewise",
    "threads": "1.7 times, or what two separate processes gain",
    "without_avx512": "ahead of every peer",
    "start_up": "15 s of compiling at most; `--help` in 0.3 s",
    "one_row": "a third of fastText's speed on a text; ahead of LightGBM on a record",
    "predicting": "twice fastText with character n-grams, in a constant 130 MB",
    "serving": "80% of an empty handler's rate",
}


def sections() -> dict[str, list[str]]:
    files = {path.stem for path in _FOLDER.glob("[!_]*.py")}
    placed = {title: [race for race in races.split() if race in files] for title, races in _SECTIONS.items()}
    others = sorted(files.difference(*placed.values()))
    return placed | ({"Other races": others} if others else {})


def races() -> list[str]:
    return [race for own in sections().values() for race in own]


def title_and_method(race: str) -> tuple[str, str]:
    """The first line of its docstring, and the rest. They are read without importing it, or its peers."""
    docstring = ast.get_docstring(ast.parse((_FOLDER / f"{race}.py").read_text(encoding="utf-8")))
    title, _, method = (docstring or race).partition("\n")
    return title.removesuffix("."), method.strip()
