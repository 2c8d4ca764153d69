"""Models of any size, in ONNX's text format."""

import numpy as np
import onnx

LAYER = """
  shape# = Shape(x#)
  batch# = Gather(shape#, zero)
  length# = Gather(shape#, one)
  batches# = Unsqueeze(batch#, first)
  lengths# = Unsqueeze(length#, first)
  split# = Concat<axis = 0>(batches#, lengths#, heads)
  joined# = Concat<axis = 0>(batches#, lengths#, width)
  q# = MatMul(x#, wq#)
  qs# = Reshape(q#, split#)
  qt# = Transpose<perm = [0, 2, 1, 3]>(qs#)
  k# = MatMul(x#, wk#)
  ks# = Reshape(k#, split#)
  kt# = Transpose<perm = [0, 2, 1, 3]>(ks#)
  ktt# = Transpose<perm = [0, 1, 3, 2]>(kt#)
  scores# = MatMul(qt#, ktt#)
  odds# = Softmax<axis = -1>(scores#)
  mixed# = MatMul(odds#, kt#)
  back# = Transpose<perm = [0, 2, 1, 3]>(mixed#)
  merged# = Reshape(back#, joined#)
  scaled# = Mul(merged#, small)
  sum# = Add(x#, scaled#)
  mean# = ReduceMean<axes = [-1]>(sum#)
  centred# = Sub(sum#, mean#)
  square# = Mul(centred#, centred#)
  variance# = ReduceMean<axes = [-1]>(square#)
  safe# = Add(variance#, small)
  deviation# = Sqrt(safe#)
  normal# = Div(centred#, deviation#)
  cast# = Cast<to = 1>(normal#)
  x@ = Identity(cast#)
"""
NODES_PER_LAYER = LAYER.count("\n") - 1

# One long run between each pair of ends, for any rewrite that walks along it.
CHAIN = """
  t# = Transpose<perm = [1, 0, 2]>(x#)
  r# = Tanh(t#)
  x@ = Add(r#, small)
"""

# Every step reads the graph's input, for any rewrite that looks at a value's other readers.
FAN = """
  c# = Constant<value = float {#}>()
  m# = Mul(x0, c#)
  s# = Sin(m#)
  x@ = Add(x#, s#)
"""


def repeated(step: str, count: int, start: int = 0) -> str:
    """In `step`, # is the number of a repeat and @ that of the next."""
    return "".join(step.replace("#", str(n)).replace("@", str(n + 1)) for n in range(start, start + count))


def model_of(body: str, result: str, width: int = 8) -> onnx.ModelProto:
    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[batch, length, {width}] x0) => (float[?, ?, {width}] {result})
        <int64 zero = {{0}}, int64 one = {{1}}, int64[1] first = {{0}}, int64[2] heads = {{2, {width // 2}}},
         int64[1] width = {{{width}}}, float small = {{0.01}}> {{ {body} }}""")


def weight_names(layers: int) -> list[str]:
    return [f"{name}{layer}" for layer in range(layers) for name in ("wq", "wk")]


def with_weights(model: onnx.ModelProto, layers: int, width: int) -> onnx.ModelProto:
    rng = np.random.default_rng(0)
    for name in weight_names(layers):
        values = rng.standard_normal((width, width), np.float32) / np.float32(width)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def transformer(layers: int, width: int = 8) -> onnx.ModelProto:
    return with_weights(model_of(repeated(LAYER, layers), f"x{layers}", width), layers, width)


def nested(depth: int, layers_each: int) -> onnx.ModelProto:
    """A transformer that goes on inside an If, again and again."""
    body, result = "", f"x{depth * layers_each}"
    for level in reversed(range(depth)):
        end = (level + 1) * layers_each
        body = f"""{repeated(LAYER, layers_each, end - layers_each)}
            top{level} = ReduceMax<keepdims = 0>(x{end})
            go{level} = Greater(top{level}, small)
            y{level} = If(go{level}) <
                then_branch = on () => (float[?, ?, 8] z{level}) {{ {body} z{level} = Identity({result}) }},
                else_branch = off () => (float[?, ?, 8] n{level}) {{ n{level} = Neg(x{end}) }}>"""
        result = f"y{level}"
    return with_weights(model_of(body, result), depth * layers_each, 8)
