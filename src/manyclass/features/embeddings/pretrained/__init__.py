"""Pretrained encoders: where their files come from, how they are run, and the vectors that are kept on disk.

A file from a hub is only ever data: ONNX graphs, safetensors and JSON. A sentence encoder's files alone decide which of
two runtimes it gets, and the model records which. For `onnx_text` it keeps a `Pooling`, with every setting around the
graph. Anything that `onnx_limits` finds passes the encoder to `torch_text`, for which it keeps only a `Recipe`.
"""
