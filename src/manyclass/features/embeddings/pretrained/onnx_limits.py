"""What sentence-transformers would do for a model, and an ONNX graph with our pooling would not."""

from collections.abc import Iterator

from manyclass.features.embeddings.pretrained import layout
from manyclass.features.embeddings.pretrained.hub import Snapshot
from manyclass.features.embeddings.pretrained.pooling import Pooling
from manyclass.utils.errors import listed, quoted

WHOLE = "sentence_embedding"  # the output of a graph that holds all of a model's steps
_HEADS = "logits", "pooler_output", "predictions", "probabilities"
_FOLLOWED = "max_seq_length", "do_lower_case"
_WITHOUT_EFFECT = "query_length", "document_length", "query_expansion", "unpad_inputs"  # on a plain `encode`
_USUAL = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}
_AS_SAVED = "PreTrainedTokenizerFast", "TokenizersBackend"
_NORMALISER = {  # each setting of a tokeniser, and its name in tokenizer.json
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


def mismatches(snapshot: Snapshot, origin: Snapshot, pooling: Pooling, output: str, is_pooled: bool) -> Iterator[str]:
    """Each reason why the vectors would differ, as words that follow the encoder's name."""
    if output in _HEADS:
        yield f"gives {quoted(output)} in its ONNX file, and no vectors"
    if output != WHOLE and (others := _other_steps(origin, pooling)):
        yield f"has steps that its ONNX file lacks ({listed(others)})"
    if is_pooled and not pooling.pools_prompt:
        yield "leaves the prompt out of its pooling, which its ONNX file cannot"
    if pooling.rules != "model2vec" and (others := _other_settings(snapshot, origin)):
        yield f"has settings that its ONNX file cannot follow ({listed(others)})"


def _other_steps(origin: Snapshot, pooling: Pooling) -> list[str]:
    """The model's steps that we would not run, or not in that order."""
    ours = ["StaticEmbedding", "Normalize"] if pooling.rules == "model2vec" else ["Transformer", "Pooling", "Normalize"]
    others = []
    for step in layout.steps(origin):
        settings = layout.step_settings(origin, step) if step.kind == "Normalize" else {}
        if [step.kind] == ours[:1] and settings.get("module_input_name", WHOLE) == WHOLE:
            del ours[0]
        elif step.kind != "Dropout":  # which acts only in training
            others.append(step.kind)
    return others


def _other_settings(snapshot: Snapshot, origin: Snapshot) -> list[str]:
    """The settings of the transformer and the tokeniser that we would not follow."""
    settings, harmless = layout.settings(origin, layout.TRANSFORMER_SETTINGS), (*_FOLLOWED, *_WITHOUT_EFFECT)
    others = [name for name, value in settings.items() if value and name not in harmless and value != _USUAL.get(name)]
    tokeniser = layout.settings(snapshot, layout.TOKENISER_SETTINGS)
    if tokeniser.get("truncation_side", "right") != "right":
        others.append("truncation_side")
    if tokeniser.get("chat_template") and not layout.steps(origin):
        others.append("chat_template")
    normaliser = layout.settings(snapshot, layout.TOKENISER).get("normalizer") or {}
    if normaliser.get("type") == "BertNormalizer" and tokeniser.get("tokenizer_class") not in _AS_SAVED:
        # transformers builds this normaliser anew, from the tokeniser's settings.
        saved = {name: normaliser.get(own) for name, own in _NORMALISER.items()}
        built = saved | {name: tokeniser[name] for name in saved if name in tokeniser}
        for own in saved, built:
            own["strip_accents"] = own["do_lower_case"] if own["strip_accents"] is None else own["strip_accents"]
        others += [name for name in saved if saved[name] != built[name]]
    return others
