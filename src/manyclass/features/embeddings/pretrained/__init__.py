"""Pretrained encoders: where their files come from, how they are run, and the vectors that are kept on disk."""
