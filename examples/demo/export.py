"""Quantises a trained `Network` to int8 and writes it as a .tflite model."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from network import Array, Convolution, Network
from numpy.typing import ArrayLike, NDArray
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema


class Exporter:
    """Builds a chain of operators, each reading the tensor that the one before it wrote."""

    def __init__(self, input_shape: Sequence[int]) -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[], name="main")
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )
        self.scale = 1 / 255
        self.last = self.tensor("image", input_shape, self.scale, -128)
        self.graph.inputs = [self.last]

    def tensor(self, name: str, shape: Sequence[int], scale: ArrayLike, zero: int) -> int:
        scales = np.atleast_1d(scale).tolist()
        tensor = schema.TensorT(name=name, shape=list(shape), type=schema.TensorType.INT8)
        tensor.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=[zero] * len(scales)
        )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, name: str, values: NDArray[Any], scale: ArrayLike, axis: int = 0) -> int:
        index = self.tensor(name, values.shape, scale, 0)
        tensor = self.graph.tensors[index]
        tensor.quantization.quantizedDimension = axis
        tensor.buffer = len(self.model.buffers)
        if values.dtype == np.int32:
            tensor.type = schema.TensorType.INT32
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def operator(self, name: str, options: object, constants: list[int], output: int) -> None:
        code = getattr(schema.BuiltinOperator, name)
        codes = self.model.operatorCodes
        if all(known.builtinCode != code for known in codes):
            codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        operator = schema.OperatorT(inputs=[self.last, *constants], outputs=[output])
        operator.opcodeIndex = [known.builtinCode for known in codes].index(code)
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        operator.builtinOptions = options
        self.graph.operators.append(operator)
        self.last = output
        self.scale = self.graph.tensors[output].quantization.scale[0]

    def bias(self, name: str, bias: Array, weight_scale: Array) -> int:
        scale = weight_scale * self.scale
        return self.constant(f"{name}/bias", np.round(bias / scale).astype(np.int32), scale)

    def convolution(self, name: str, layer: Convolution) -> None:
        weights, bias = layer.folded()
        scale = np.abs(weights).max(axis=0) / 127
        levels = np.round(weights / scale).astype(np.int8)
        if layer.kind == "depthwise":
            code, options = "DEPTHWISE_CONV_2D", schema.DepthwiseConv2DOptionsT(depthMultiplier=1)
            kernel = self.constant(f"{name}/weights", levels.reshape(1, 3, 3, -1), scale, axis=3)
        else:
            code, options = "CONV_2D", schema.Conv2DOptionsT()
            side = 3 if layer.kind == "full" else 1
            levels = levels.T.reshape(len(bias), side, side, -1)
            kernel = self.constant(f"{name}/weights", levels, scale)
        options.strideH = options.strideW = layer.stride
        options.fusedActivationFunction = schema.ActivationFunctionType.RELU
        output = self.tensor(name, (1, *layer.output.shape[1:]), layer.output.max() / 255, -128)
        self.operator(code, options, [kernel, self.bias(name, bias, scale)], output)

    def classifier(self, network: Network, logits: Array) -> None:
        _, side, _, channels = network.layers[-1].output.shape
        pool = schema.Pool2DOptionsT(
            padding=schema.Padding.VALID, strideW=1, strideH=1, filterWidth=side, filterHeight=side
        )
        pooled = self.tensor("average", (1, 1, 1, channels), self.scale, -128)
        self.operator("AVERAGE_POOL_2D", pool, [], pooled)
        flat = self.tensor("features", (1, channels), self.scale, -128)
        self.operator("RESHAPE", schema.ReshapeOptionsT(newShape=[1, channels]), [], flat)

        scale = np.abs(network.weights).max() / 127
        levels = np.round(network.weights.T / scale).astype(np.int8)
        constants = [
            self.constant("logits/weights", levels, scale),
            self.bias("logits", network.bias, scale),
        ]
        shape = (1, logits.shape[1])
        output = self.tensor("logits", shape, np.abs(logits).max() / 127, 0)
        self.operator("FULLY_CONNECTED", schema.FullyConnectedOptionsT(), constants, output)
        output = self.tensor("probabilities", shape, 1 / 256, -128)
        self.operator("SOFTMAX", schema.SoftmaxOptionsT(beta=1.0), [], output)
        self.graph.outputs = [output]


def export(network: Network, samples: Array) -> bytes:
    """The model's bytes. `samples` fix the normalisation and the range of every activation."""
    logits = network.forward(samples)
    exporter = Exporter((1, *samples.shape[1:]))
    for index, layer in enumerate(network.layers):
        exporter.convolution(f"{layer.kind}_{index}", layer)
    exporter.classifier(network, logits)
    exporter.model.description = "Tells a disc, a square, a triangle and a cross apart"
    builder = flatbuffers.Builder()
    builder.Finish(exporter.model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
