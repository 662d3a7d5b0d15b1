"""A model as an ONNX graph. Each module mirrors a step of prediction, and the tests check that they agree."""
