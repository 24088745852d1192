"""Small programs to transform. Each has a function @f."""


def tensor(shape):
    return f"tensor<{'x'.join([*shape.split(), 'i32'])}>"


def structured(name, shapes, attrs="", kind="tensor"):
    """One named op. The last shape is the output's."""
    types = [tensor(shape).replace("tensor", kind) for shape in shapes]
    names = [f"%a{number}" for number in range(len(types))]
    signature = ", ".join(map(": ".join, zip(names, types, strict=True)))
    op = (
        f"linalg.{name} {attrs} ins({', '.join(names[:-1])} : {', '.join(types[:-1])})"
        f" outs({names[-1]} : {types[-1]})"
    )
    if kind == "memref":
        return f"func.func @f({signature}) {{\n {op}\n return\n}}\n"
    result = types[-1]
    return (
        f"func.func @f({signature}) -> {result} {{\n"
        f" %r = {op} -> {result}\n return %r : {result}\n}}\n"
    )


def relayout(name, source, dest, layout):
    """A pack, which is padded with sevens, or an unpack. %t is 4."""
    padding = "padding_value(%p : i32)" * (name == "pack")
    source, dest = tensor(source), tensor(dest)
    return f"""func.func @f(%s: {source}, %d: {dest}) -> {dest} {{
      %p = arith.constant 7 : i32
      %t = arith.constant 4 : index
      %r = linalg.{name} %s {padding} {layout} into %d : {source} -> {dest}
      return %r : {dest}
    }}\n"""


MATMUL = structured("matmul", ["5 6", "6 7", "5 7"])
DYNAMIC_MATMUL = structured("matmul", ["? ?"] * 3)
BUFFER_MATMUL = structured("matmul", ["? ?"] * 3, kind="memref")
SHAPES = [(5, 6), (6, 7), (5, 7)]
CONVOLUTION = structured(
    "conv_1d_nwc_wcf",
    ["1 11 2", "3 2 3", "1 4 3"],
    "{dilations = dense<2> : tensor<1xi64>, strides = dense<2> : tensor<1xi64>}",
)
_LAYOUT = "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 4]"
PACK, UNPACK = (
    relayout("pack", "7 5", "3 2 2 4", _LAYOUT),
    relayout("unpack", "3 2 2 4", "7 5", _LAYOUT),
)
_DYNAMIC = "inner_dims_pos = [0] inner_tiles = [%t]"
DYNAMIC_PACK = relayout("pack", "? 3", "? 3 ?", _DYNAMIC)
DYNAMIC_UNPACK = relayout("unpack", "? 3 ?", "? 3", _DYNAMIC)

LAYER = """
#id = affine_map<(i, j) -> (i, j)>
func.func @f(%a: tensor<5x6xi32>, %b: tensor<6x7xi32>, %v: tensor<7xi32>) -> tensor<5x7xi32> {
  %one = arith.constant 1 : i32
  %e = tensor.empty() : tensor<5x7xi32>
  %z = linalg.fill ins(%one : i32) outs(%e : tensor<5x7xi32>) -> tensor<5x7xi32>
  %m = linalg.matmul ins(%a, %b : tensor<5x6xi32>, tensor<6x7xi32>)
    outs(%z : tensor<5x7xi32>) -> tensor<5x7xi32>
  %w = linalg.broadcast ins(%v : tensor<7xi32>) outs(%e : tensor<5x7xi32>) dimensions = [0]
  %r = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
    ins(%m, %w : tensor<5x7xi32>, tensor<5x7xi32>) outs(%e : tensor<5x7xi32>) {
  ^bb0(%x: i32, %y: i32, %_: i32):
    %j = linalg.index 1 : index
    %k = arith.index_cast %j : index to i32
    %q = arith.divsi %x, %y : i32
    %s = arith.addi %q, %k : i32
    linalg.yield %s : i32
  } -> tensor<5x7xi32>
  return %r : tensor<5x7xi32>
}
"""
ROW_MINIMA = """
func.func @f(%a: tensor<?x?xi32>, %o: tensor<?xi32>) -> tensor<?xi32> {
  %r = linalg.reduce { arith.minsi } ins(%a : tensor<?x?xi32>) outs(%o : tensor<?xi32>)
    dimensions = [1]
  return %r : tensor<?xi32>
}
"""
LOOKUP = """
#id = affine_map<(i) -> (i)>
func.func @f(%table: tensor<3x9xi32>, %keys: tensor<3xi32>) -> tensor<3xi32> {
  %r = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]}
    outs(%keys : tensor<3xi32>) {
  ^bb0(%key: i32):
    %i = linalg.index 0 : index
    %j = arith.index_cast %key : i32 to index
    %x = tensor.extract %table[%i, %j] : tensor<3x9xi32>
    linalg.yield %x : i32
  } -> tensor<3xi32>
  return %r : tensor<3xi32>
}
"""
