"""The tests on real ONNX models share onnx_models.py with the benchmark."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
