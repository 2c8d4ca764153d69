"""Models that use the corners of the file format. All of them run in ONNX Runtime."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support import parse

WEIGHT = np.arange(1500, dtype=np.float32) % 7


def weights_in_every_place():
    model = parse("""g (float[1500] x, bool p) => (float[1500] y) {
        a = Add(x, raw)
        b = Mul(a, listed)
        c = Sub(b, node)
        y = If(p) <then_branch = t () => (float[1500] u) { u = Add(c, inner) },
                   else_branch = e () => (float[1500] v) { v = Neg(c) }>
    }""")
    model.graph.initializer.append(numpy_helper.from_array(WEIGHT, "raw"))
    model.graph.initializer.append(helper.make_tensor("listed", TensorProto.FLOAT, [1500], WEIGHT + 1))
    model.graph.node[-1].attribute[0].g.initializer.append(numpy_helper.from_array(WEIGHT + 2, "inner"))
    model.graph.node.insert(0, helper.make_node("Constant", [], ["node"], value=numpy_helper.from_array(WEIGHT + 3)))
    return model


def weights_as_varints():
    model = parse(
        "g (int64[1500] x, float16[3] h, int8[3] s) => (int64[1500] y, float16[3] z, int8[3] t) {"
        "y = Add(x, long)  z = Add(h, half)  t = Add(s, byte) }"
    )
    model.graph.initializer.extend(
        [
            helper.make_tensor("long", TensorProto.INT64, [1500], WEIGHT.astype(np.int64) - 1),
            helper.make_tensor("half", TensorProto.FLOAT16, [3], [0.5, -2, 3]),
            helper.make_tensor("byte", TensorProto.INT8, [3], [-3, 0, 4]),
        ]
    )
    return model


def sub_byte_weights():
    model = parse("g (float s) => (float[5] y) { y = DequantizeLinear(w, s) }", opset=21)
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.INT4, [5], [-8, 7, -1, 0, 3]))
    return model


def sparse_weights():
    def sparse(name):
        values = numpy_helper.from_array(WEIGHT + 1, name)
        return helper.make_sparse_tensor(values, numpy_helper.from_array(np.arange(1500) * 2), [3000])

    model = parse("g (float[3000] x) => (float[3000] y) { a = Add(x, w)  y = Mul(a, node) }")
    model.graph.sparse_initializer.append(sparse("w"))
    model.graph.node.insert(0, helper.make_node("Constant", [], ["node"], sparse_value=sparse("")))
    return model


def nested_functions():
    return parse("""<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g (float[4] x, bool p) => (float[4] y, float[4] same, float[4] z) {
            y, same = local.Outer<gain = 0.25>(x, p)
            z = local.Inner(x)
        }
        <domain: "local", opset_import: ["" : 18, "local" : 1]>
        Outer <gain> (x, p) => (y, z) {
            y = If(p) <then_branch = t () => (float[4] u) { u = local.Inner<slope: float = @gain>(x) },
                       else_branch = e () => (float[4] u) { u = Neg(x) }>
            z = Identity(x)
        }
        <domain: "local", opset_import: ["" : 18]>
        Inner <slope: float = 0.5> (x, low) => (y) {
            t = LeakyRelu<alpha: float = @slope>(x)
            y = Clip(t, low)
        }""")


def unsorted_nodes():
    model = parse("g (float[4] x) => (float[4] y) { y = Add(b, a)  b = Sin(a)  a = Cos(x) }")
    for node in model.graph.node:
        node.name = node.op_type
    return model


def sequences_and_optionals():
    return parse("""g (float[2] x, int64 n) => (seq(float[2]) all, optional(float[2]) maybe, string[2] words) {
        empty = SequenceEmpty()
        all = Loop(n, , empty) <body = b (int64 i, bool c, seq(float[2]) s) => (bool d, seq(float[2]) t) {
            d = Identity(c)
            t = SequenceInsert(s, x)
        }>
        maybe = Optional(x)
        words = Constant<value_strings = ["a", ""]>()
    }""")


def ir_version_3():
    return parse("""<ir_version: 3, opset_import: ["" : 8]>
        g (float[2] x, bool p, float[2] w = {1, 2}) => (float[2] y) {
            y = If(p) <then_branch = t () => (float[2] u) { k = Constant<value = float[2] {3, 4}>()  u = Mul(x, k) },
                       else_branch = e () => (float[2] v) { v = Neg(w) }>
        }""")


ALL = [
    weights_in_every_place,
    weights_as_varints,
    sub_byte_weights,
    sparse_weights,
    nested_functions,
    unsorted_nodes,
    sequences_and_optionals,
    ir_version_3,
]
