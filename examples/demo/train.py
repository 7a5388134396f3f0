"""Makes shapes.tflite: an int8 network that names the shape drawn in a 96x96 colour image.

Run `.venv/bin/python examples/demo/train.py`. Everything is seeded, though another BLAS may round
differently and so give slightly different weights.
"""

from pathlib import Path

import numpy as np
from export import export
from network import Adam, Array, Network
from numpy.typing import NDArray
from tflite_micro import runtime

SHAPES = ["disc", "square", "triangle", "cross"]
SIDE = 96
STEPS = 600
BATCH = 16


def draw(rng: np.random.Generator, count: int) -> tuple[Array, NDArray[np.int64]]:
    """Noisy images of one bright shape each, of any size, place and tilt, and their labels."""
    labels = rng.integers(len(SHAPES), size=count)
    images = np.empty((count, SIDE, SIDE, 3), np.float32)
    rows, columns = np.mgrid[:SIDE, :SIDE]
    for image, label in zip(images, labels, strict=True):
        radius, tilt = rng.uniform(16, 30), rng.uniform(0, 2 * np.pi)
        top, left = rng.uniform(radius, SIDE - radius, 2)
        x = ((columns - left) * np.cos(tilt) + (rows - top) * np.sin(tilt)) / radius
        y = ((rows - top) * np.cos(tilt) - (columns - left) * np.sin(tilt)) / radius
        far, near = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
        inside = {
            "disc": x * x + y * y < 0.7,
            "square": far < 0.7,
            "triangle": (y > -0.5) & (y < 1 - np.sqrt(3) * abs(x)),
            "cross": (far < 0.95) & (near < 0.3),
        }[SHAPES[label]]
        image[:] = rng.uniform(0, 0.4, 3)
        image[inside] = rng.uniform(0.5, 0.9, 3)
    return images + 0.1 * rng.random(images.shape, np.float32), labels


def train(rng: np.random.Generator) -> Network:
    network = Network(rng, len(SHAPES))
    optimisers = [Adam(parameter) for parameter in network.parameters()]
    for step in range(1, STEPS + 1):
        gradients = network.gradients(*draw(rng, BATCH))
        for optimiser, gradient in zip(optimisers, gradients, strict=True):
            optimiser.update(gradient, step, rate=0.02 * (1 - step / STEPS))
    return network


def count_correct(model: bytes, images: Array, labels: NDArray[np.int64]) -> int:
    """How many images the int8 model gets right on TensorFlow Lite Micro."""
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=256 * 1024)
    correct = 0
    for image, label in zip(images, labels, strict=True):
        interpreter.set_input((np.round(image[None] * 255) - 128).astype(np.int8), 0)
        interpreter.invoke()
        correct += int(interpreter.get_output(0).argmax() == label)
    return correct


def main() -> None:
    rng = np.random.default_rng(0)
    model = export(train(rng), draw(rng, 128)[0])
    path = Path(__file__).with_name("shapes.tflite")
    path.write_bytes(model)
    correct = count_correct(model, *draw(rng, 200))
    print(f"{path.name}: {len(model):,} bytes, right on {correct} of 200 new images")


if __name__ == "__main__":
    main()
