"""Pretrained files, and the networks that run on ONNX Runtime or on torch."""
