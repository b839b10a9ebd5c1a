"""Readers and writers for tables, arrays and images, and the ONNX export."""
