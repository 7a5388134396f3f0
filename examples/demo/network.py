"""A small MobileNet in NumPy: its layers, their gradients, and Adam."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Kind = Literal["full", "depthwise", "pointwise"]

STEM_CHANNELS = 8
BLOCKS = [(1, 16), (2, 32), (1, 32), (2, 64), (2, 64)]  # stride, output channels


def pad_same(x: Array, stride: int) -> Array:
    """Pads for a 3x3 window as SAME does: a stride of 2 on an even size pads only the far side."""
    edges = (1 if stride == 1 else 0, 1)
    return np.pad(x, ((0, 0), edges, edges, (0, 0)))


def taps(padded: Array, stride: int) -> Iterator[Array]:
    """The nine views of `padded` that the nine taps of a 3x3 window see."""
    span = padded.shape[1] - 2
    for row in range(3):
        for column in range(3):
            yield padded[:, row : row + span : stride, column : column + span : stride]


def rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def channel_sums(x: Array) -> Array:
    return np.ones(x.size // x.shape[-1], np.float32) @ rows(x)


class Convolution:
    """A convolution, batch normalisation and ReLU. `forward` keeps what `backward` needs."""

    def __init__(
        self, rng: np.random.Generator, kind: Kind, stride: int, inputs: int, outputs: int
    ) -> None:
        self.kind, self.stride = kind, stride
        fan_in = {"full": 9 * inputs, "depthwise": 9, "pointwise": inputs}[kind]
        self.weights = rng.normal(0, fan_in**-0.5, (fan_in, outputs)).astype(np.float32)
        self.gain = np.ones(outputs, np.float32)
        self.bias = np.zeros(outputs, np.float32)

    def convolve(self, x: Array) -> Array:
        if self.kind == "depthwise":
            self.input = pad_same(x, self.stride)
            terms = zip(taps(self.input, self.stride), self.weights, strict=True)
            return np.asarray(sum(tap * weight for tap, weight in terms))
        if self.kind == "full":
            x = np.concatenate(list(taps(pad_same(x, self.stride), self.stride)), axis=-1)
        self.input = x
        return (rows(x) @ self.weights).reshape(*x.shape[:3], -1)

    def forward(self, x: Array) -> Array:
        y = self.convolve(x)
        count = len(rows(y))
        self.mean = channel_sums(y) / count
        y -= self.mean
        self.deviation = np.sqrt(channel_sums(y * y) / count + 1e-5)
        self.normal = y / self.deviation
        self.output: Array = np.maximum(self.normal * self.gain + self.bias, 0)
        return self.output

    def backward(self, d: Array) -> tuple[Array, list[Array]]:
        """The gradients of the input and of weights, gain and bias, given that of the output."""
        d = d * (self.output > 0)
        d_gain, d_bias, count = channel_sums(d * self.normal), channel_sums(d), len(rows(d))
        d = (d - d_bias / count - self.normal * (d_gain / count)) * (self.gain / self.deviation)
        if self.kind != "depthwise":
            d_input = (rows(d) @ self.weights.T).reshape(self.input.shape)
            return d_input, [rows(self.input).T @ rows(d), d_gain, d_bias]
        d_weights = np.stack([channel_sums(tap * d) for tap in taps(self.input, self.stride)])
        d_padded = np.zeros_like(self.input)
        for tap, weight in zip(taps(d_padded, self.stride), self.weights, strict=True):
            tap += d * weight
        near = 1 if self.stride == 1 else 0
        return d_padded[:, near:-1, near:-1], [d_weights, d_gain, d_bias]

    def folded(self) -> tuple[Array, Array]:
        """Weights and bias with the last batch's normalisation folded in."""
        factor = self.gain / self.deviation
        return self.weights * factor, self.bias - self.mean * factor


class Network:
    """Depthwise-separable blocks, a global average and a linear classifier."""

    def __init__(self, rng: np.random.Generator, classes: int) -> None:
        channels = STEM_CHANNELS
        self.layers = [Convolution(rng, "full", 2, 3, channels)]
        for stride, outputs in BLOCKS:
            self.layers.append(Convolution(rng, "depthwise", stride, channels, channels))
            self.layers.append(Convolution(rng, "pointwise", 1, channels, outputs))
            channels = outputs
        self.weights = rng.normal(0, channels**-0.5, (channels, classes)).astype(np.float32)
        self.bias = np.zeros(classes, np.float32)

    def parameters(self) -> list[Array]:
        inner = [p for layer in self.layers for p in (layer.weights, layer.gain, layer.bias)]
        return [*inner, self.weights, self.bias]

    def forward(self, x: Array) -> Array:
        for layer in self.layers:
            x = layer.forward(x)
        self.pooled: Array = x.mean(axis=(1, 2))
        return np.asarray(self.pooled @ self.weights + self.bias)

    def gradients(self, images: Array, labels: NDArray[np.int64]) -> list[Array]:
        """Gradients of the mean cross-entropy, in the order of `parameters`."""
        logits = self.forward(images)
        d = np.exp(logits - logits.max(axis=1, keepdims=True))
        d /= d.sum(axis=1, keepdims=True)
        d[np.arange(len(labels)), labels] -= 1
        d /= len(labels)
        result = [self.pooled.T @ d, d.sum(axis=0)]
        d = (d @ self.weights.T)[:, None, None] / self.layers[-1].output.shape[1] ** 2
        for layer in reversed(self.layers):
            d, own = layer.backward(d)
            result = own + result
        return result


@dataclass
class Adam:
    """The optimiser's state for one parameter."""

    parameter: Array
    mean: Array | float = 0.0
    square: Array | float = 0.0

    def update(self, gradient: Array, step: int, rate: float) -> None:
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.square = 0.99 * self.square + 0.01 * gradient * gradient
        spread = np.sqrt(self.square / (1 - 0.99**step)) + 1e-8
        self.parameter -= rate * self.mean / (1 - 0.9**step) / spread
