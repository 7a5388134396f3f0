"""Models written in ONNX's own text syntax."""

import onnx

# The host works out a shape, through views, for an Expand on the device. Then it makes `other`,
# which nothing orders after that Expand.
CROSS_STREAM = """
g (float[2,8] x, float[1,8] w, int64[2] k) => (float[2,8] z, int64[2] other) {
    y = Relu(x)
    shape = Shape(y)
    zero = Constant<value = int64[1] {0}>()
    row = Unsqueeze(shape, zero)
    dims = Squeeze(row, zero)
    z = Expand(w, dims)
    other = Neg(k)
}"""

BATCHED = "g (float[batch,width] x) => (float[batch,width] y) { t = Relu(x) y = Softmax(t) }"


def save_model(folder, graph, opset=18):
    """Each node is named after its first output, in upper case."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(header + graph)
    for node in model.graph.node:
        node.name = node.output[0].upper()
    path = folder / "model.onnx"
    onnx.save(model, path)
    return path
