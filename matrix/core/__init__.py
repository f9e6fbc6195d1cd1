"""Records, the store, facts about torch, TVM and onnx, and small utilities."""
