"""Functional forms as ONNX models, and the workers of the compilers that read those."""
