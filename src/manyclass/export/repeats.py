"""Row hashes as operators, by which a graph recognises duplicates of its training rows."""

import numpy as np

from manyclass.compute.sparse import CSR
from manyclass.decision.repeats import Repeats
from manyclass.export.columns import Inputs, spellings
from manyclass.export.graph import Tensor
from manyclass.export.operations import hstack, looked_up, narrowed, search, summed_rows, where
from manyclass.features.tabular.cell_values import MIX, digest_origin, mixed_bits, string_digests
from manyclass.features.tabular.encoders import Category
from manyclass.features.tabular.sparse import Sparse

_EXPONENTS = np.arange(-149, 129)  # of float32, and then of infinity
_MIX = MIX.astype(np.int64)


def digests_of(inputs: Inputs) -> Tensor:
    """As `table_digests`, in signed integers, (n_samples, 1). A category that no spelling matches has a term of 0."""
    encoders, terms, places, numbers = inputs.features.encoders_, [], [], []
    if isinstance(encoders[0], Sparse):
        return _mixed(_total(_terms(inputs.values[0], np.arange(width := encoders[0].width)), width), np.zeros(1, int))
    for place, (encoder, values) in enumerate(zip(encoders, inputs.values, strict=True)):
        if isinstance(encoder, Category):
            terms.append(
                inputs.by_spelling(encoder, mixed_bits(string_digests(spellings(encoder)), place).view("i8"), 0)
            )
        else:
            places.append(place)
            numbers.append(values - digest_origin(encoder))
    terms += [_terms(narrowed(hstack(numbers)), np.array(places))] if numbers else []
    return _total(hstack(terms), len(encoders))


def _terms(values: Tensor, places: np.ndarray) -> Tensor:
    """What each float32 adds to its row's digest. ONNX cannot read a number's bits, so they are worked out."""
    size = where(values.is_nan(), np.inf, abs(values))
    power = search(np.nextafter(2.0 ** (_EXPONENTS + 1), 0), size)
    fraction = where(size < np.inf, size / looked_up(2.0**_EXPONENTS, power) - 1, 0)
    exponent = looked_up(np.r_[_EXPONENTS[:-1] + 1023, 2047], power) + (values < 0).astype(np.int64) * 2**11
    return where(values.equals(0), 0, _mixed(exponent * 2**40 + (fraction * 2.0**40).astype(np.int64), places))


def _mixed(bits: Tensor, places: np.ndarray) -> Tensor:
    def folded(bits: Tensor) -> Tensor:
        return bits.apply(
            "BitwiseXor", bits.astype(np.uint64).apply("BitShift", 32, direction="RIGHT").astype(np.int64)
        )

    return folded(folded((bits + (places + 1) * _MIX) * _MIX) * _MIX)


def _total(terms: Tensor, width: int) -> Tensor:
    """Each row's sum, by halves: `ReduceSum` need not wrap around as `Add` does."""
    while width > 1:
        half, rest = divmod(width, 2)
        sums = terms.take(np.arange(half)) + terms.take(np.arange(half, 2 * half))
        terms, width = hstack([sums, terms.take([width - 1])]) if rest else sums, half + rest
    return terms


def found_among(known: np.ndarray, digests: Tensor) -> tuple[Tensor, Tensor]:
    """Each digest's place among the `known` ones, which are distinct, and whether it is there at all."""
    order = np.argsort(signed := known.view(np.int64))
    at = search(signed[order], digests)
    return looked_up(order.astype(np.int32), at), looked_up(signed[order], at).equals(digests)


def posterior(repeats: Repeats, proba: Tensor, digests: Tensor) -> Tensor:
    """As `Repeats.posterior`."""
    known, starts = np.unique(repeats.digests, return_index=True)
    table = CSR(repeats.counts, repeats.labels, np.r_[starts, len(repeats.counts)], (len(known), repeats.n_classes))
    ids, is_known = found_among(known, digests)
    counts = summed_rows(table, ids, is_known.astype(np.float64) / repeats.strength, 1)
    return (proba + counts) / (1 + counts.sum())
