"""Builds small runnable models with the schema that the runtime ships."""

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

PLAN_NAME = b"OfflineMemoryAllocation"
CHANNELS_NAME = b"arenaplan.channels"
OUR_METADATA = {PLAN_NAME, CHANNELS_NAME, b"arenaplan.target"}
OPERATOR_NAMES = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def unpack(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes())


def plan_buffer(model):
    """The buffer with an unpacked model's plan, or None."""
    plans = [entry.buffer for entry in model.metadata or [] if entry.name == PLAN_NAME]
    return model.buffers[plans[-1]] if plans else None


def kind_of(model, op):
    code = model.operatorCodes[op.opcodeIndex]
    return OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]


def offline_offsets(model):
    """The offsets of an unpacked model's plan, as an array to change in place, or None."""
    if (buffer := plan_buffer(model)) is None:
        return None
    buffer.data = buffer.data.copy()
    return buffer.data.view(np.int32)[3:]


class Model:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.table = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()]
        )
        self.main = Subgraph(self)

    def describe(self):
        """Adds what a converter would: names, a signature and metadata."""
        main = self.main.table
        for index, tensor in enumerate(main.tensors):
            tensor.name = f"t{index}"
        inputs, outputs = (
            [schema.TensorMapT(f"port{index}", index) for index in ports]
            for ports in (main.inputs, main.outputs)
        )
        self.table.signatureDefs = [schema.SignatureDefT(inputs, outputs, "serve")]
        self.table.metadata = [schema.MetadataT("author", len(self.table.buffers))]
        self.table.buffers.append(schema.BufferT(data=np.frombuffer(b"a test", np.uint8)))

    def set_plan(self, offsets):
        words = np.array([0, len(self.table.subgraphs), len(offsets), *offsets], np.int32)
        self.table.metadata = [schema.MetadataT(PLAN_NAME, len(self.table.buffers))]
        self.table.buffers.append(schema.BufferT(data=words.view(np.uint8)))

    def save(self, path):
        path.write_bytes(pack(self.table))
        return path


class Subgraph:
    """Tensors are their indices. The default type is float32."""

    def __init__(self, model):
        self.model = model
        self.index = len(model.table.subgraphs)
        self.table = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        model.table.subgraphs.append(self.table)

    def shape(self, tensor):
        return self.table.tensors[tensor].shape

    def tensor(self, shape, kind="FLOAT32", scale=None, variable=False):
        tensor = schema.TensorT(shape=list(shape), type=getattr(schema.TensorType, kind))
        tensor.isVariable = variable
        if scale:
            tensor.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
        self.table.tensors.append(tensor)
        return len(self.table.tensors) - 1

    def input(self, *args, **options):
        self.table.inputs.append(self.tensor(*args, **options))
        return self.table.inputs[-1]

    def output(self, *tensors):
        self.table.outputs += tensors

    def constant(self, values, dtype=np.float32, scale=None):
        values = np.asarray(values, dtype)
        index = self.tensor(values.shape, values.dtype.name.upper(), scale)
        buffers = self.model.table.buffers
        self.table.tensors[index].buffer = len(buffers)
        buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def weights(self, *shape):
        return self.constant(self.model.rng.normal(0, shape[-1] ** -0.5, shape))

    def op(self, name, inputs, outputs, options=None, custom=None):
        """Adds an operator, which is a custom one if it has `custom` options."""
        code = getattr(schema.BuiltinOperator, "CUSTOM" if custom else name)
        codes = self.model.table.operatorCodes
        codes.append(schema.OperatorCodeT(min(code, 127), name if custom else None, 1, code))
        op = schema.OperatorT(opcodeIndex=len(codes) - 1, inputs=inputs, outputs=outputs)
        if options:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
            op.builtinOptions = options
        if custom:
            op.customOptions = list(flexbuffers.Dumps(custom))
        self.table.operators.append(op)
        return outputs[0] if outputs else None

    def dense(self, x, width):
        inputs = [x, self.weights(width, self.shape(x)[-1]), -1]
        output = self.tensor([1, width])
        return self.op("FULLY_CONNECTED", inputs, [output], schema.FullyConnectedOptionsT())

    def add(self, a, b):
        return self.op("ADD", [a, b], [self.tensor(self.shape(a))], schema.AddOptionsT())

    def reshape(self, x, shape):
        return self.op("RESHAPE", [x], [self.tensor(shape)])

    def two_branches(self, x):
        """Wide layers that need not be live together, but are in the order given."""
        wide = [self.dense(x, 256), self.dense(x, 256)]
        return self.add(*(self.dense(tensor, self.shape(x)[-1]) for tensor in wide))

    def handle(self, name, container=""):
        options = schema.VarHandleOptionsT(container=container, sharedName=name)
        return self.op("VAR_HANDLE", [], [self.tensor([], "RESOURCE")], options)

    def read(self, handle, shape):
        return self.op("READ_VARIABLE", [handle], [self.tensor(shape)])

    def assign(self, handle, value):
        self.op("ASSIGN_VARIABLE", [handle, value], [])

    def svdf(self, x, units):
        state = self.tensor([1, 2 * units * 3], variable=True)
        features, times = self.weights(2 * units, self.shape(x)[-1]), self.weights(2 * units, 3)
        inputs = [x, features, times, self.weights(units), state]
        return self.op("SVDF", inputs, [self.tensor([1, units])], schema.SVDFOptionsT(rank=2))

    def branch(self, condition, x, then, otherwise):
        options = schema.IfOptionsT(then.index, otherwise.index)
        return self.op("IF", [condition, x], [self.tensor(self.shape(x))], options)

    def loop(self, x, times, step):
        """Applies `step(body, tensor)` to x that many times, in a WHILE."""
        condition, body = Subgraph(self.model), Subgraph(self.model)
        compared = [condition.input([1]), condition.constant([times])]
        condition.input(self.shape(x))
        condition.output(condition.op("LESS", compared, [condition.tensor([1], "BOOL")]))
        counter = body.add(body.input([1]), body.constant([1]))
        body.output(counter, step(body, body.input(self.shape(x))))
        outputs = [self.tensor([1]), self.tensor(self.shape(x))]
        options = schema.WhileOptionsT(condition.index, body.index)
        self.op("WHILE", [self.constant([0]), x], outputs, options)
        return outputs[1]


def function(model, width, step):
    """A subgraph that maps one row of that width through `step(subgraph, tensor)`."""
    subgraph = Subgraph(model)
    subgraph.output(step(subgraph, subgraph.input([1, width])))
    return subgraph
