"""SetFit as in its paper: one epoch on 20 like and 20 unlike pairs an example, in batches of 16, then a linear head."""

import tempfile

import numpy as np
import pandas as pd


def trained(encoder: str, rows: pd.DataFrame):
    """Fine-tune `encoder` on the columns `text` and `label`, on one thread."""
    import torch
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    torch.set_num_threads(1)
    examples = Dataset.from_dict({"text": rows.text.tolist(), "label": np.unique(rows.label, return_inverse=True)[1]})
    model = SetFitModel.from_pretrained(encoder, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
        arguments = TrainingArguments(folder, num_iterations=20, batch_size=16, num_epochs=1, **quiet)
        Trainer(model=model, args=arguments, train_dataset=examples).train()
    return model


def predict_proba(model, texts: pd.Series) -> np.ndarray:
    """(n_texts, n_classes), for the classes in sorted order."""
    return model.predict_proba(texts.tolist(), as_numpy=True).astype(np.float32)
