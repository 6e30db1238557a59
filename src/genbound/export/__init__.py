"""The default model as one ONNX file, which runs without genbound."""
