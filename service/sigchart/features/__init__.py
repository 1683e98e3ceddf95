"""Features of measurements, written once for NumPy, JAX and ONNX. Nothing here imports JAX."""
