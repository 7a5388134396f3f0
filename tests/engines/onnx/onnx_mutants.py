"""Seeded damage to ONNX and .npz files: to their fields, by the schema, and to their bytes."""

import copy
import io
import struct
import zipfile
from dataclasses import dataclass

import numpy as np
import onnx

VARINT, FIXED64, DELIMITED, GROUP, END_OF_GROUP, FIXED32 = range(6)
NUMBERS = [*range(-3, 30), 64, 1024, 1025, 2**16, 2**24, 2**31 - 1, 2**31, 2**40, 2**62, 2**63 - 1]
NUMBERS += [-(2**31), -(2**63)]
FLOATS = [
    struct.pack("<f", x) for x in (0, -1, 0.5, 3, 1e-30, 1e9, 1e30, float("inf"), float("nan"))
]
SCHEMAS = sorted(
    onnx.defs.get_all_schemas_with_history(), key=lambda x: (x.domain, x.name, x.since_version)
)
OPERATORS = sorted({schema.name.encode() for schema in SCHEMAS})
WORDS = ["", "SAME_UPPER", "VALID", "linear", "bidirectional", "ij,jk->ik", "...i->...", "a,->.."]
TEXTS = [
    *(b"", b"\x1b[2J", b"a\nb", b"\0", b"\xff", b"\xc2\x9b", b"\xe2\x80\xae", b"x" * 5000),
    *(b"ai.onnx", b"ai.onnx.ml", b"com.microsoft", b"..", b".", b"/", b"model.onnx", b"a/\0"),
    *(b"0", b"-1", b"9" * 18, b"9" * 5000, b"n+1", b"n/0", b"max()", b"n**n", b"n*" * 40 + b"n"),
    *(b"n+" * 3000 + b"n", b"-" * 9000 + b"n", b"-" * 499 + b"n", b"(" * 240 + b"n" + b")" * 240),
    *(b'arenaplan: {"dims": {"n": %b}}' % n for n in (b"3", b"-1", b"1e999", b"9" * 400, b"[]")),
    *(b"arenaplan: ", b"arenaplan: []", b"arenaplan: " + b"[" * 100_000),
]


@dataclass
class Field:
    number: int
    wire_type: int
    value: "int | bytes | Message"
    padding: int = 0  # Bytes that its tag has beyond the shortest form.


@dataclass
class Message:
    schema: object
    fields: list[Field]

    def __deepcopy__(self, memo):
        return Message(self.schema, [copy.deepcopy(field) for field in self.fields])


def varint(value, padding=0):
    value %= 2**64
    groups = [value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7)]
    *first, last = groups + [0] * padding
    return bytes([*(group | 0x80 for group in first), last])


def delimited(number, content):
    return varint(number << 3 | DELIMITED) + varint(len(content)) + content


def _take_varint(stream):
    value = shift = 0
    while True:
        (byte,) = stream.read(1)
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            return value


def decode(content, schema=onnx.ModelProto.DESCRIPTOR):
    """Of what protobuf itself wrote. Packed numbers become a field each, which means the same."""
    stream, fields = io.BytesIO(content), []
    while stream.tell() < len(content):
        number, wire_type = divmod(_take_varint(stream), 8)
        known = schema.fields_by_number[number]
        if wire_type == VARINT:
            fields.append(Field(number, wire_type, _take_varint(stream)))
            continue
        value = stream.read({FIXED64: 8, FIXED32: 4}.get(wire_type) or _take_varint(stream))
        if known.message_type:
            fields.append(Field(number, wire_type, decode(value, known.message_type)))
        elif known.name in ("int32_data", "int64_data"):
            packed = io.BytesIO(value)
            while packed.tell() < len(value):
                fields.append(Field(number, VARINT, _take_varint(packed)))
        else:
            fields.append(Field(number, wire_type, value))
    return Message(schema, fields)


def encode(message):
    parts = []
    for field in message.fields:
        value = encode(field.value) if isinstance(field.value, Message) else field.value
        value = varint(value) if isinstance(value, int) else value
        parts.append(varint(field.number << 3 | field.wire_type, field.padding))
        parts += [varint(len(value)), value] if field.wire_type == DELIMITED else [value]
        if field.wire_type == GROUP:
            parts.append(varint(field.number << 3 | END_OF_GROUP))
    return b"".join(parts)


def _places(message):
    for field in message.fields:
        yield message, field
        if isinstance(field.value, Message):
            yield from _places(field.value)


def _new_field(known, dice, texts, depth=0):
    if known.message_type:
        inner = dice.choices(known.message_type.fields, k=dice.randrange(4 - depth))
        fields = [_new_field(each, dice, texts, depth + 1) for each in inner]
        return Field(known.number, DELIMITED, Message(known.message_type, fields))
    if known.type in (known.TYPE_STRING, known.TYPE_BYTES):
        choices = OPERATORS if known.name == "op_type" else dice.choice([texts or TEXTS, TEXTS])
        return Field(known.number, DELIMITED, dice.choice(choices))
    if known.type == known.TYPE_FLOAT:
        return Field(known.number, FIXED32, dice.choice(FLOATS))
    if known.type == known.TYPE_DOUBLE:
        return Field(known.number, FIXED64, dice.randbytes(8))
    return Field(known.number, VARINT, dice.choice(dice.choice([NUMBERS, NUMBERS[:9]])))


def _change_meaning(model, dice):
    """The file stays one that protobuf might have written, but for its UTF-8."""
    places = list(_places(model))
    texts = [f.value for _, f in places if isinstance(f.value, bytes) and len(f.value) < 99]
    message, field = dice.choice(places)
    at = next(at for at, each in enumerate(message.fields) if each is field)
    known = message.schema.fields_by_number.get(field.number)
    alike = [f for m, f in places if (m.schema, f.number) == (message.schema, field.number)]
    match dice.randrange(8):
        case 0:
            del message.fields[at]
        case 1:
            message.fields.insert(at, copy.deepcopy(dice.choice(alike)))
        case 2:
            message.fields[at] = copy.deepcopy(dice.choice(alike))
        case 3:
            message.fields.append(_new_field(dice.choice(message.schema.fields), dice, texts))
        case 4 if texts:  # Everywhere, so that what refers to a name still finds it.
            old, new = dice.choice(texts), dice.choice(TEXTS)
            for _, each in places:
                each.value = new if each.value == old else each.value
        case _ if known:
            message.fields[at] = _new_field(known, dice, texts)


def _change_encoding(model, dice):
    """In ways that a parser must take, and that no writer of ONNX uses."""
    places = list(_places(model))
    large = [(m, f) for m, f in places if isinstance(f.value, bytes) and len(f.value) > 10_000]
    message, field = dice.choice(dice.choice([places, large or places]))
    at = dice.randrange(len(message.fields) + 1)
    match dice.randrange(7):
        case 0:
            dice.shuffle(message.fields)
        case 1:
            field.padding = dice.choice([1, 2, 9])
        case 2 if isinstance(field.value, Message):  # The parts of a single message are merged.
            fields, cut = field.value.fields, dice.randrange(len(field.value.fields) + 1)
            message.fields.append(
                Field(field.number, DELIMITED, Message(field.value.schema, fields[cut:]))
            )
            del fields[cut:]
        case 3 if isinstance(field.value, bytes):  # The last one holds.
            other = dice.choice([field.value[::-1], field.value[:8], b""])
            message.fields.insert(at, Field(field.number, field.wire_type, other))
        case 4:
            known = dice.choice(message.schema.fields)
            message.fields.insert(at, _new_field(known, dice, [b"location", b"offset"]))
        case _:  # A field of an unknown number or the wrong wire type is skipped.
            unknown = [(VARINT, 1), (FIXED64, bytes(8)), (FIXED32, bytes(4)), (GROUP, b"\x08\x01")]
            number = dice.choice([field.number, 1000])
            message.fields.insert(at, Field(number, *dice.choice(unknown)))


def change_bytes(content, dice):
    changed = bytearray(content)
    for _ in range(dice.choice([1, 1, 2, 5])):
        # Weights fill the middle of a file, and its structure lies at the ends.
        at = dice.choice([dice.randrange(len(content)), dice.randrange(-300, 300) % len(content)])
        other = dice.randrange(len(content))
        new = [dice.randbytes(1), b"\0", b"\xff" * dice.choice([1, 4, 10]), content[other:][:16]]
        piece = dice.choice(new)
        changed[at : at + dice.choice([len(piece)] * 6 + [0, 8, len(content)])] = piece
    return bytes(changed)


def mutant(content, dice, encoding_share=0.2):
    model = decode(content)
    for _ in range(dice.choice([0, 1, 1, 1, 1, 1, 2, 2, 3, 6])):
        if model.fields:
            (_change_encoding if dice.random() < encoding_share else _change_meaning)(model, dice)
    changed = encode(model) or content
    is_same = changed == encode(decode(content))
    return change_bytes(changed, dice) if is_same or dice.random() < 0.05 else changed


def one_node(dice):
    """Any version of any operator, with the types of its schema and numbers that may not suit."""
    schema, helper = dice.choice(SCHEMAS), onnx.helper
    rank, graph = dice.randrange(6), onnx.GraphProto(name="g")
    types = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}

    def number():
        return dice.choice(dice.choice([[1, 2], [1, 2], [1, 2], [-1, 0, 3, 4], NUMBERS]))

    def numbers():
        return [number() for _ in range(dice.choice([0, 1, 2, rank, max(rank - 2, 0), 2 * rank]))]

    def operand(name, formal):
        allowed = types.get(formal.type_str, [formal.type_str])
        kinds = [
            x for x in ("float", "int64", "int32", "bool", "uint8") if f"tensor({x})" in allowed
        ]
        dtype = getattr(onnx.TensorProto, (kinds or ["float"])[0].upper())
        if formal.option.name == "Optional" and dice.random() < 0.3:
            return ""
        if dice.random() < (0.6 if dtype == onnx.TensorProto.INT64 else 0.15):
            values = np.array(numbers() if dice.random() < 0.7 else number(), np.int64)
            values = values.astype(helper.tensor_dtype_to_np_dtype(dtype))
            graph.initializer.append(onnx.numpy_helper.from_array(values, name))
        else:
            shape = [abs(number()) % 2**63 for _ in range(dice.choice([rank, rank, 0, 1, 2, 3]))]
            graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    node = graph.node.add(op_type=schema.name, domain=schema.domain)
    for at in range(dice.randint(schema.min_input, min(schema.max_input, schema.min_input + 6))):
        node.input.append(operand(f"x{at}", schema.inputs[min(at, len(schema.inputs) - 1)]))
    count = dice.randint(schema.min_output, min(schema.max_output, schema.min_output + 3))
    node.output.extend(f"y{at}" for at in range(count))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output)
    for name, attribute in sorted(schema.attributes.items()):
        if attribute.required or dice.random() < 0.4:
            node.attribute.add(name=name, type=int(attribute.type)).MergeFrom(
                {
                    "INT": onnx.AttributeProto(i=number()),
                    "INTS": onnx.AttributeProto(ints=numbers()),
                    "FLOAT": onnx.AttributeProto(f=number()),
                    "FLOATS": onnx.AttributeProto(floats=numbers()),
                    "STRING": onnx.AttributeProto(s=dice.choice(WORDS).encode()),
                }.get(attribute.type.name, onnx.AttributeProto())
            )
    opsets = {"": 18, schema.domain: schema.since_version}
    imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
    return helper.make_model(graph, opset_imports=imports).SerializeToString()


HEADER_VALUES = {
    "descr": ["<f4", ">f4", "<i8", "|O", "<U3", "<U0", "|S2", "|V0", "<M8[s]", "\x1b", 7, [], ()],
    "fortran_order": [True, None],
    "shape": [
        (),
        (0,),
        (-1,),
        (8,),
        (2**40,),
        (2**62, 4),
        (2**70,),
        (0, 2**40),
        (1,) * 99,
        (True,),
    ],
}
HEADER_VALUES["descr"] += [[("\x1b", "<f4")], ("<f4", (2**20,)), "<U999999999", "f4,("]
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


def npy(header, data, version=1):
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + data


def npz_mutant(arrays, dice):
    archive, victim, change = io.BytesIO(), dice.choice(list(arrays)), dice.randrange(6)
    with zipfile.ZipFile(archive, "w") as file:
        for name, array in arrays.items():
            header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
            chosen, member = change if name == victim else None, f"{name}.npy"
            for key in dice.sample(list(header), dice.randint(1, 2)) if chosen in (0, 1) else ():
                header[key] = dice.choice(HEADER_VALUES[key])
            content = npy(repr(header).encode(), array.tobytes(), dice.choice([1, 2, 3]))
            if chosen == 2:
                content = change_bytes(content, dice)
            if chosen == 3:
                member = dice.choice([name, "", "\x1b.npy", f"{name}/", "x.npy.npy"])
            file.writestr(zipfile.ZipInfo(member or "/"), content, dice.choice(METHODS))
    return change_bytes(archive.getvalue(), dice) if change > 3 else archive.getvalue()
