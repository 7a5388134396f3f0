"""Holds the importer's sizes against the tensors that ONNX Runtime makes."""

import itertools

import numpy as np
import onnx
import onnxruntime as ort
from arenaplan._onnx.sizing import size_model
from onnxruntime.capi import onnxruntime_pybind11_state as engine

REFUSALS = (engine.Fail, engine.InvalidArgument, engine.RuntimeException)


def write_model(folder, inputs, nodes, opset=18, outputs=None):
    """Each node is named after its first output, in upper case. By default all is an output."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => () {{ {nodes} }}")
    for node in model.graph.node:
        node.name = node.output[0].upper()
    made = [name for node in model.graph.node for name in node.output if name]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs or made)
    path = folder / "model.onnx"
    onnx.save(model, path)
    return path


def ints(**values):
    """Constant nodes, each of an integer or a list of them."""
    return " ".join(
        f"{name} = Constant<value_int{'s' * isinstance(value, list)} = {value}>()"
        for name, value in values.items()
    )


def _feeds(model, choices):
    """Every combination of the choices. Other inputs are zeros, distinct, or sparse and random."""
    rng = np.random.default_rng(0)
    fills = [np.zeros, lambda n: np.arange(1, n + 1)]
    fills += [lambda n, p=p: rng.integers(1, 4, n) * (rng.random(n) < p) for p in (0.2, 0.5, 0.8)]
    fills += [lambda n: np.arange(n) < 1]
    for values, fill in itertools.product(itertools.product(*choices.values()), fills):
        chosen, feed = dict(zip(choices, values, strict=True)), {}
        for value in model.graph.input:
            tensor = value.type.tensor_type
            shape = [dim.dim_value for dim in tensor.shape.dim]
            count = int(np.prod(shape))
            data = np.resize(chosen[value.name], count) if value.name in chosen else fill(count)
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            feed[value.name] = data.astype(dtype).reshape(shape)
        yield feed


def judge(path, dims=None, **choices):
    """Asserts that each tensor of each run fits. Gives the tensors, and the most that each took."""
    tensors = size_model(path, dims or {}).tensors
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    most, refusal = {}, None
    for feed in _feeds(onnx.load(path), choices):
        try:
            results = session.run(None, feed)
        except REFUSALS as error:  # A run that fails needs no memory.
            refusal = error
            continue
        for name, result in zip(names, results, strict=True):
            tensor, listed = tensors[name], isinstance(result, list)
            real = sum(item.nbytes for item in result) if listed else result.nbytes
            context = f"{tensor} is {result!r} for {feed}" if real > tensor.bytes else tensor
            assert real == tensor.bytes if tensor.exact else real <= tensor.bytes, context
            if tensor.exact and not listed:
                assert result.shape == tensor.shape, tensor
            elif tensor.shape is not None:
                pairs = zip(result.shape, tensor.shape, strict=True)
                assert all(size <= bound for size, bound in pairs), (tensor, result.shape)
            most[name] = max(most.get(name, 0), real)
    if not most:
        raise refusal
    return tensors, most
