"""Whether the groups found in the confusion matrix are those that people drew."""

import numpy as np
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import Row

_THEMES = {
    "computing": lambda name: name.startswith("comp."),
    "politics": lambda name: name.startswith("talk.politics."),
    "religion": lambda name: "religion" in name or "atheism" in name,
}


def run():
    for rows, confusion in _confusions("news20"):
        groups = confusion.clusters().groups
        for theme, belongs in _THEMES.items():
            members = set(filter(belongs, confusion.classes))
            group = set(max(groups, key=lambda group: len(members.intersection(group))))
            found = f"{len(group & members)} of {len(members)} together"
            others = ", ".join(sorted(group - members)) or "nothing else"
            yield Row(f"group: {theme}", f"news20, {rows}", found, "", f"with {others}", "all", members <= group)
    domain_of = dict(table("clinc150")[["label", "domain"]].to_numpy())
    for rows, confusion in _confusions("clinc150"):
        clusters = confusion.clusters()
        domains, sizes = [domain_of[label] for label in clusters.order], [len(group) for group in clusters.groups]
        groups = np.arange(len(sizes)).repeat(sizes)
        together, alike = (np.triu(np.equal.outer(values, values), 1) for values in (groups, np.array(domains, object)))
        chance = alike[np.triu_indices(len(domains), 1)].mean()
        result = (
            f"ARI {adjusted_rand_score(domains, groups):.2f}, NMI {normalized_mutual_info_score(domains, groups):.2f}; "
            f"{alike[together].mean():.0%} of grouped pairs share a domain, and {chance:.0%} of all"
        )
        yield Row("groups against domains", f"clinc150, {rows}", f"{len(sizes)} groups", "", result)


def _confusions(name):
    train, test = table(name), table(name, "test")
    model = mc.AutoClassifier().fit(train.text, train.label)
    yield "held out", mc.metrics.Confusion._of(model._out_of_fold[1])
    yield "test", mc.metrics.Confusion.from_predictions(test.label, model.predict(test.text))
