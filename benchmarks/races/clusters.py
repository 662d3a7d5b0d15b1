"""Groups of classes.

Whether the groups found in the confusion matrix are those that people drew. They come from the model that `train`
chooses. For news20, a row has the group that holds most of a theme.
"""

import numpy as np
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import manyclass as mc
from benchmarks.data import table
from benchmarks.rows import Row
from manyclass.metrics.confusions import confusion_of

_THEMES = {
    "computing": lambda name: name.startswith("comp."),
    "politics": lambda name: name.startswith("talk.politics."),
    "religion": lambda name: "religion" in name or "atheism" in name,
}
DOMAINS = "Groups against clinc150's ten domains:"


def run():
    for rows, confusion in _confusions("news20"):
        groups = confusion.clusters().groups
        for theme, belongs in _THEMES.items():
            members = set(filter(belongs, confusion.classes))
            group = set(max(groups, key=lambda group: len(members.intersection(group))))
            figures = {
                "together": f"{len(group & members)} of {len(members)}",
                "with": ", ".join(f"`{name}`" for name in sorted(group - members)),
                "apart": ", ".join(f"`{name}`" for name in sorted(members - group)),
            }
            yield Row(f"news20, {rows}", job=theme, figures=figures, targets={"all together": members <= group})
    domain_of = dict(table("clinc150")[["label", "domain"]].to_numpy())
    for rows, confusion in _confusions("clinc150"):
        clusters = confusion.clusters()
        domains, sizes = [domain_of[label] for label in clusters.order], [len(group) for group in clusters.groups]
        groups = np.arange(len(sizes)).repeat(sizes)
        together, alike = (np.triu(np.equal.outer(values, values), 1) for values in (groups, np.array(domains, object)))
        chance = alike[np.triu_indices(len(domains), 1)].mean()
        figures = {
            "groups": str(len(sizes)),
            "adjusted Rand index": f"{adjusted_rand_score(domains, groups):.2f}",
            "normalised mutual information": f"{normalized_mutual_info_score(domains, groups):.2f}",
            "pairs that share a domain": f"{alike[together].mean():.0%} within groups; {chance:.0%} of all",
        }
        yield Row(f"clinc150, {rows}", figures=figures, table=DOMAINS)


def _confusions(name):
    train, test = table(name), table(name, "test")
    model = mc.AutoClassifier().fit(train.text, train.label)
    yield "held out", confusion_of(model.out_of_fold_[1])
    yield "test", mc.metrics.Confusion.from_predictions(test.label, model.predict(test.text))
