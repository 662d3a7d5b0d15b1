"""`SentenceEmbeddings` and `ImageFeatures`, the scikit-learn transformers of texts and pictures into vectors."""

import os
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from manyclass.core.estimator import COMMON_CONSTRAINTS, Constraints, Estimator
from manyclass.core.model import Input
from manyclass.data.image_io import IMAGE
from manyclass.data.table import Table
from manyclass.features.embeddings.embedder import Embedder, keeping_vectors
from manyclass.features.embeddings.encoders import EncodedColumn, names_images
from manyclass.features.embeddings.images import ImageEmbedder
from manyclass.features.embeddings.pretrained.hub import CONFIG, MODULES, PREPARATION, fetched
from manyclass.features.embeddings.sentences import SentenceEmbedder
from manyclass.utils.devices import DEVICE
from manyclass.utils.errors import InputError, quoted

ENCODER: list[Any] = [str, os.PathLike]  # as a constraint on a parameter


class EmbeddingTransformer(TransformerMixin, Estimator, Embedder):
    """The methods of a scikit-learn transformer, for an `Embedder`."""

    _fitted_attribute = "width_"

    def fit(self, X: Input = None, y: Input = None, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the encoder, settles its revision, and returns the transformer.

        Nothing is learnt from the rows: `X` is only checked, and `y` and `sample_weight` are ignored.
        """
        self.check_params()
        if X is not None:
            self._cells(X)
        self._forget("_runner")
        with keeping_vectors():
            self._set_up()
        return self

    def fit_transform(self, X: Input, y: Input = None, **fit_params: Input) -> np.ndarray:
        """`fit`, then `transform`. These are training rows, so their vectors are added to the cache."""
        with keeping_vectors():
            return self.fit(X, y, **fit_params).transform(X)

    def transform(self, X: Input) -> np.ndarray:
        """A float32 vector for each text or picture of `X`, as the rows of an array."""
        self.check_fitted()
        return np.nan_to_num(self.vectors(self._cells(X)), copy=False)

    def get_feature_names_out(self, input_features: Input = None) -> np.ndarray:
        """A name for each column of the vectors. `input_features` is ignored."""
        self.check_fitted()
        return self.feature_names()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


class SentenceEmbeddings(EmbeddingTransformer, SentenceEmbedder):
    """Turns texts into the float32 vectors of a pretrained encoder, the same as sentence-transformers gives.

    An ONNX export needs the extra `embeddings`, and a model with safetensors weights the extra `sentence-transformers`.
    `fit_transform` caches its vectors on disk.

    ONNX Runtime runs the encoder, on the CPU, if it has `config.json`, `tokenizer.json` and an ONNX file that gives
    those vectors. Of several such files the shortest name wins; a quantised one gives only close vectors. Pooling,
    prompt, length limit, case and normalisation follow the encoder's settings, or those of the model that it was
    exported from, or else it is the mean of the tokens (for a causal model, the last token). Any further step, such as
    a dense layer, must be in the graph, with the output `sentence_embedding`. An export of model2vec skips unknown
    tokens, as that library does.

    Otherwise sentence-transformers runs it, in float32. Its steps may be `Transformer`, `StaticEmbedding`, `Pooling`,
    `WeightedLayerPooling`, `Dense`, `LayerNorm`, `Normalize` and `Dropout`. An encoder is refused if it has only
    pickled weights, lacks some weights, takes more than text, or needs code of its own. `prompt=""` turns off its
    default prompt.

    Parameters
    ----------
    encoder : a folder, or a name on Hugging Face, which `fit` then downloads; "owner/name@revision" pins it.
    prompt : what the encoder reads before each text, such as "query: " for e5. None is its own default, if it has one.
    n_jobs : how many threads to use. None is all cores.

    Examples
    --------
    >>> SentenceEmbeddings().fit_transform(["my card has not arrived"]).shape  # doctest: +SKIP
    (1, 384)
    """

    _parameter_constraints: ClassVar[Constraints] = {**COMMON_CONSTRAINTS, "encoder": ENCODER, "prompt": [str, None]}


class ImageFeatures(EmbeddingTransformer, ImageEmbedder):
    """Turns pictures of any size into float32 vectors. Takes paths, Pillow's images or arrays of pixels.

    One that cannot be read is named in a warning, and gives zeros. Needs the extra `images`, or with an encoder
    `vision`.

    Reads JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP, TIFF, JPEG 2000 and PPM, and takes the first frame. A picture is turned
    upright by its EXIF tag, transparency becomes white, and colour profiles are ignored. An encoder needs safetensors
    weights, as DINOv2, ViT, ResNet and CLIP have, and sees only the middle of a picture that is over four times as long
    as wide. In `AutoClassifier`, an unreadable or missing picture counts as the average one.

    Parameters
    ----------
    encoder : None gives 16 x 16 colour pixels, and histograms of the shades and gradients of 64 x 64. Otherwise a
        folder or a name on Hugging Face, such as "facebook/dinov2-small", which `fit` then downloads. Its vectors have
        unit length, and are kept on disk.
    device : where the encoder runs, such as "cuda".
    n_jobs : how many threads to use. None is all cores.

    Examples
    --------
    >>> ImageFeatures().fit_transform([np.eye(20), np.zeros((30, 40, 3))]).shape
    (2, 2904)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **COMMON_CONSTRAINTS,
        "encoder": [*ENCODER, None],
        "device": DEVICE,
    }


def embed_columns(
    table: Table, types: list[str], encoder: str | os.PathLike[str] | None, prompt: str | None, n_jobs: int | None
) -> Table:
    """The table with vectors for its pictures, and for its texts if the `encoder` is one for them."""
    if encoder is not None and not {IMAGE, "text"} & set(types):
        paths = next((column.name for column in table.columns if names_images(column)), None)
        remedy = f"Give {quoted(paths)} the type image." if paths else "Leave them out, or give a column the type text."
        raise InputError(f"Embeddings are for texts or images, and no column holds those. {remedy}")
    is_for_images = encoder is not None and IMAGE in types and ("text" not in types or _is_for_images(encoder))
    embedders: dict[str, Embedder] = {}
    if encoder is not None and not is_for_images:
        embedders["text"] = _fitted(SentenceEmbeddings(encoder, prompt=prompt, n_jobs=n_jobs), table)
    elif prompt is not None:
        raise InputError("A prompt is for an encoder of texts. Name one as the embeddings, or leave the prompt out.")
    if IMAGE in types:
        embedders[IMAGE] = _fitted(ImageFeatures(encoder if is_for_images else None, n_jobs=n_jobs), table)
    pairs = zip(table.columns, types, strict=True)
    with keeping_vectors():
        columns = [EncodedColumn.of(own, embedders[kind]) if kind in embedders else own for own, kind in pairs]
    return replace(table, columns=columns)


def _fitted(embedder: EmbeddingTransformer, table: Table) -> Embedder:
    """The embedder, fitted; or an equal one whose vectors the table has already."""
    known = (own.made_by for own in table.columns if isinstance(own, EncodedColumn))
    equal = (own for own in known if isinstance(own, type(embedder)) and own.get_params() == embedder.get_params())
    return next(equal, None) or embedder.fit()


def _is_for_images(encoder: str | os.PathLike[str]) -> bool:
    wanted = PREPARATION, CONFIG, MODULES
    snapshot = fetched(os.fspath(encoder), lambda own: [file for file in own.listing if file in wanted], "embeddings")
    return PREPARATION in snapshot.listing
