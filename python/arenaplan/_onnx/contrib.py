"""ONNX Runtime's own operators, as optimised and quantised exports use them.

A rule gives the first so many outputs. The rest, like any operator without a rule, are taken from
what the file declares.
"""

from collections.abc import Callable, Sequence

import onnx
from onnx import TensorProto

from .bounds import broadcast_shapes, matmul_shape
from .facts import Call, Fact, Shape, normal_axis
from .inference import infer
from .quantity import floor_divide, maximum

_Rule = Callable[[Call], Sequence[Fact | None]]


def _like_input(call: Call) -> list[Fact]:
    first = call.input(0)
    return [Fact(first.dtype, first.shape, limit=first.limit)]


def _as_standard(op: str, operands: slice, typed_by: int = 0) -> _Rule:
    """The shapes of a standard operator on some of the inputs, with the type of one or float."""

    def rule(call: Call) -> list[Fact | None]:
        if call.attribute("channels_last"):
            return []
        indices = range(len(call.inputs))[operands]
        inputs = [Fact(TensorProto.FLOAT, call.shape(index)) for index in indices]
        names = [f"input{index}" for index in range(len(inputs))]
        node = onnx.helper.make_node(op, names, call.node.output)
        known = onnx.defs.get_schema(op, 17).attributes
        node.attribute.extend(item for item in call.node.attribute if item.name in known)
        dtype = call.input(typed_by).dtype if call.has(typed_by) else TensorProto.FLOAT
        return [fact and Fact(dtype, fact.shape) for fact in infer(Call(node, inputs, {"": 17}))]

    return rule


def _layer_norm(call: Call) -> list[Fact]:
    shape = call.shape()
    axis = call.axis(len(shape), -1)
    dtype = call.attribute("stash_type", TensorProto.FLOAT)
    statistic = Fact(dtype, (*shape[:axis], *[1] * (len(shape) - axis)))
    return [Fact(call.input(1).dtype, shape), statistic, statistic]


def _skip_layer_norm(call: Call) -> list[Fact]:
    statistic = Fact(TensorProto.FLOAT, (*call.shape()[:-1], 1))
    return [*_like_input(call), statistic, statistic, *_like_input(call)]


def _embed_layer_norm(call: Call) -> list[Fact]:
    embedded = Fact(call.input(2).dtype, (*call.shape(0), call.shape(2)[1]))
    return [embedded, Fact(TensorProto.INT32, call.shape(0)[:1]), embedded]


def _packed_matmul(call: Call) -> list[Fact]:
    columns = call.required("N" if call.attribute("transB", 1) else "K")
    return [Fact(call.input(0).dtype, (*call.shape()[:-1], columns))]


def _fused_matmul(call: Call) -> list[Fact]:
    def operand(index: int, letter: str) -> Shape:
        shape = call.shape(index)
        if call.attribute(f"transBatch{letter}"):
            shape = (*shape[1:-1], shape[0], shape[-1])
        return (*shape[:-2], *shape[-2:][::-1]) if call.attribute(f"trans{letter}") else shape

    return [Fact(call.input(0).dtype, matmul_shape(operand(0, "A"), operand(1, "B")))]


def _attention(call: Call) -> list[Fact]:
    quantised = call.node.op_type == "QAttention"
    dtype, past = call.input(2 if quantised else 0).dtype, 8 if quantised else 4
    batch, tokens, _ = call.shape()
    sizes = call.attribute("qkv_hidden_sizes")
    hidden = sizes[2] if sizes else floor_divide(call.shape(1)[1], 3)
    heads = call.required("num_heads")
    cached = call.shape(past)[3] if call.has(past) else 0
    total = cached if call.attribute("past_present_share_buffer") else cached + tokens
    present = (2, batch, heads, total, floor_divide(hidden, heads))
    return [Fact(dtype, (batch, tokens, hidden)), Fact(dtype, present)]


def _multi_head_attention(call: Call) -> list[Fact]:
    dtype, query, heads = call.input(0).dtype, call.shape(), call.required("num_heads")
    if len(query) != 3 or not call.has(2) or call.has(8):  # Packed, or sharing its cache.
        return []
    output: list[Fact] = []
    for index in (1, 2):
        shape = call.shape(index)
        if len(shape) == 3:
            shape = (shape[0], heads, shape[1], floor_divide(shape[2], heads))
        cached = call.shape(index + 5)[2] if call.has(index + 5) else 0
        output.append(Fact(dtype, (*shape[:2], shape[2] + cached, shape[3])))
    return [Fact(dtype, (*query[:2], shape[3] * heads)), *output]


def _group_query_attention(call: Call) -> list[Fact]:
    dtype, (batch, tokens, hidden) = call.input(0).dtype, call.shape()
    heads, kv_heads = call.required("num_heads"), call.required("kv_num_heads")
    head = floor_divide(hidden, heads if call.has(1) else heads + 2 * kv_heads)
    past = call.input(3) if call.has(3) else Fact(dtype, (batch, kv_heads, 0, head))
    _, _, cached, width = past.shape or ()
    present = Fact(past.dtype, (batch, kv_heads, maximum(cached, call.scalar(6)), width))
    return [Fact(dtype, (batch, tokens, head * heads)), present, present]


def _gather_block_quantized(call: Call) -> list[Fact]:
    shape = call.shape()
    axis = normal_axis(call.attribute("gather_axis", 0), len(shape))
    if call.input(0).dtype == TensorProto.UINT8:
        shape = (*shape[:-1], shape[-1] * (8 // call.attribute("bits", 4)))
    return [Fact(call.input(2).dtype, (*shape[:axis], *call.shape(1), *shape[axis + 1 :]))]


def _quantised_lstm(call: Call) -> list[Fact]:
    steps, batch, _ = call.shape()
    state = (call.shape(1)[0], batch, call.required("hidden_size"))
    return [Fact(TensorProto.FLOAT, shape) for shape in ((steps, *state), state, state)]


def _quantize(call: Call) -> list[Fact]:
    return [Fact(call.input(2).dtype if call.has(2) else TensorProto.UINT8, call.shape())]


_MICROSOFT: dict[str, _Rule] = {
    "Gelu FastGelu BiasGelu QuickGelu BiasAdd BiasSoftmax RotaryEmbedding GroupNorm MoE QMoE "
    "QLinearSigmoid QLinearLeakyRelu QLinearSoftmax": _like_input,
    "SkipLayerNormalization SkipSimplifiedLayerNormalization": _skip_layer_norm,
    "EmbedLayerNormalization": _embed_layer_norm,
    "MatMulNBits MatMulBnb4": _packed_matmul,
    "FusedMatMul TransposeMatMul": _fused_matmul,
    "Attention QAttention": _attention,
    "MultiHeadAttention": _multi_head_attention,
    "GroupQueryAttention": _group_query_attention,
    "GatherBlockQuantized": _gather_block_quantized,
    "DynamicQuantizeLSTM": _quantised_lstm,
    "QuantizeLinear": _quantize,
    "DequantizeLinear": lambda call: [Fact(call.input(1).dtype, call.shape())],
    "QLinearAdd QLinearMul": lambda call: [
        Fact(call.input(0).dtype, broadcast_shapes(call.shape(0), call.shape(3)))
    ],
    "FusedConv": _as_standard("Conv", slice(2)),
    "FusedGemm": _as_standard("Gemm", slice(2)),
    "QGemm": _as_standard("Gemm", slice(0, 4, 3), typed_by=8),
    "DynamicQuantizeMatMul": _as_standard("MatMul", slice(2)),
    "MatMulIntegerToFloat": _as_standard("MatMul", slice(2), typed_by=2),
    "QLinearConcat": _as_standard("Concat", slice(2, None, 3), typed_by=1),
    "QLinearAveragePool": _as_standard("AveragePool", slice(1)),
    "QLinearGlobalAveragePool": _as_standard("GlobalAveragePool", slice(1)),
}

#: By domain and operator. ONNX Runtime also puts two into the standard domain, at any opset.
RULES: dict[tuple[str, str], _Rule] = {
    ("", "LayerNormalization"): _layer_norm,
    ("", "SimplifiedLayerNormalization"): _layer_norm,
    **{("com.microsoft", op): rule for ops, rule in _MICROSOFT.items() for op in ops.split()},
}
