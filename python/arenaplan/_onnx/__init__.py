"""The ONNX importer. It needs onnx and numpy and nothing of arenaplan, so any Python can run it."""
