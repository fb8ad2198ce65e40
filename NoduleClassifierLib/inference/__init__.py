"""Model folders, run on ONNX Runtime."""
