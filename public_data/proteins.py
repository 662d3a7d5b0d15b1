"""Protein domains, with their places in SCOP's tree of class, fold, superfamily and family."""

import pandas as pd

from public_data.files import Files
from public_data.splits import stratified


def scop40(fasta: bytes, lookup: bytes) -> Files:
    families = dict(line.split() for line in lookup.decode().splitlines())
    records = (record.partition("\n") for record in fasta.decode().split(">")[1:])
    sequences = {title.split()[0].partition("/")[0]: "".join(lines.split()) for title, _, lines in records}
    table = pd.DataFrame(
        [_row(domain, families[domain], sequences[domain]) for domain in sorted(sequences.keys() & families)]
    )
    return {"all.csv.gz": table, **stratified(table, test_share=0.25)}


def _row(domain: str, family: str, sequence: str) -> dict[str, str]:
    steps = family.split(".")
    return {
        "label": ".".join(steps[:3]),
        "scop_class": steps[0],
        "scop_fold": ".".join(steps[:2]),
        "scop_family": family,
        "domain_id": domain,
        "sequence": sequence,
    }
