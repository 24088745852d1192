"""Programs that are extreme in one way. Each of those that run has an @main that returns an f32."""

HUGE = "100000x100000x100000"
_SETUP = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %cell = memref.get_global @cell : memref<index>
  %n = memref.load %cell[] : memref<index>
  %yes = arith.cmpi eq, %n, %c1 : index
  %count = arith.index_cast %n : index to i32
  %x = arith.sitofp %count : i32 to f32
"""


def main(body, others=""):
    """%n, %yes and %x are 1, true and 1.0, which no pass can know. `body` defines %r."""
    return f"""memref.global @cell : memref<index> = dense<1>
{others}
func.func @main() -> f32 {{{_SETUP}{body}
  return %r : f32
}}
"""


def each(template, count):
    """`{i}` counts from 0, and `{j}` from 1."""
    return "".join(template.format(i=i, j=i + 1) + "\n" for i in range(count))


def nest(opening, inner, closing, depth):
    closings = (closing.format(i=i, j=i + 1) + "\n" for i in reversed(range(depth)))
    return each(opening, depth) + inner + "\n" + "".join(closings)


def _scalar_nest(opening, closing):
    def make(depth):
        inner = f"%v{depth} = arith.addf %x, %one : f32"
        return main(nest(opening, inner, closing, depth) + "%r = arith.mulf %v0, %x : f32")

    return make


def _buffer_nest(opening, closing="}}"):
    def make(depth):
        inner = """%t = memref.alloc(%n) : memref<?xf32>
            memref.store %x, %t[%c0] : memref<?xf32>
            %y = memref.load %t[%c0] : memref<?xf32>
            %z = arith.addf %y, %one : f32
            memref.store %z, %m[] : memref<f32>"""
        loops = nest(opening, inner, closing, depth)
        return main(
            f"%m = memref.alloc() : memref<f32>\n{loops}%r = memref.load %m[] : memref<f32>"
        )

    return make


def _tensor_nest(opening, closing, innermost):
    def make(depth):
        inner = f"""%two = arith.addf %x, %one : f32
            %v{depth} = tensor.insert %two into %a{depth * innermost}[%c0] : tensor<4xf32>"""
        return main(
            f"%a0 = tensor.splat %x : tensor<4xf32>\n{nest(opening, inner, closing, depth)}"
            "%r = tensor.extract %v0[%c0] : tensor<4xf32>"
        )

    return make


#: By depth. Each gives 2.0.
NESTS = {
    "if": _scalar_nest(
        "%v{i} = scf.if %yes -> f32 {{", "scf.yield %v{j} : f32 }} else {{ scf.yield %x : f32 }}"
    ),
    "execute_region": _scalar_nest(
        "%v{i} = scf.execute_region -> f32 {{", "scf.yield %v{j} : f32 }}"
    ),
    "for": _buffer_nest("scf.for %i{i} = %c0 to %n step %c1 {{"),
    "affine_for": _buffer_nest("affine.for %i{i} = 0 to %n {{"),
    "parallel": _buffer_nest("scf.parallel (%i{i}) = (%c0) to (%n) step (%c1) {{"),
    "tensor_for": _tensor_nest(
        "%v{i} = scf.for %i{i} = %c0 to %n step %c1 iter_args(%a{j} = %a{i}) -> tensor<4xf32> {{",
        "scf.yield %v{j} : tensor<4xf32> }}",
        innermost=True,
    ),
    "tensor_if": _tensor_nest(
        "%v{i} = scf.if %yes -> tensor<4xf32> {{",
        "scf.yield %v{j} : tensor<4xf32> }} else {{ scf.yield %a0 : tensor<4xf32> }}",
        innermost=False,
    ),
}


def _chain(first, link, last):
    return lambda count: main(first + "\n" + each(link, count) + last.format(j=count))


_TWO = "%two = arith.addf %x, %one : f32\n"
_BUFFER = (
    f"{_TWO}%v0 = memref.alloc(%n) : memref<?xf32>\nmemref.store %two, %v0[%c0] : memref<?xf32>"
)
_LOAD = "%r = memref.load %v{j}[%c0] : memref<?xf32>"
_TENSOR = f"{_TWO}%v0 = tensor.splat %two[%n] : tensor<?xf32>"
_EXTRACT = "%r = tensor.extract %v{j}[%c0] : tensor<?xf32>"
_INDEXED = "%i = arith.index_cast %v{j} : index to i32\n%f = arith.sitofp %i : i32 to f32\n%r = arith.addf %f, %one : f32"


def _calls(count, body):
    function = "func.func private @f{j}(%a: f32) -> f32 {{\n" + body + "\nreturn %b : f32 }}"
    first = "func.func private @f0(%a: f32) -> f32 { return %a : f32 }\n"
    return main(f"{_TWO}%r = call @f{count}(%two) : (f32) -> f32", first + each(function, count))


#: By the number of links, each of which is a block or an op. Each gives 2.0.
BLOCK_CHAINS = {
    "branches": _chain(
        f"{_TWO}cf.br ^b0(%two : f32)",
        "^b{i}(%v{i}: f32):\n%w{i} = arith.mulf %v{i}, %x : f32\ncf.br ^b{j}(%w{i} : f32)",
        "^b{j}(%r: f32):",
    ),
    "exits": _chain(
        f"{_TWO}cf.br ^b0(%two : f32)",
        "^b{i}(%v{i}: f32):\n%w{i} = arith.mulf %v{i}, %x : f32\n%p{i} = arith.cmpf ogt, %w{i}, %x : f32\n"
        "cf.cond_br %p{i}, ^b{j}(%w{i} : f32), ^out(%v{i} : f32)",
        "^b{j}(%last: f32):\ncf.br ^out(%last : f32)\n^out(%r: f32):",
    ),
    "empty_blocks": _chain(
        "cf.br ^b0", "^b{i}:\ncf.br ^b{j}", "^b{j}:\n%r = arith.addf %x, %one : f32"
    ),
    "buffer_blocks": _chain(
        f"{_BUFFER}\ncf.br ^b0(%v0 : memref<?xf32>)",
        "^b{i}(%w{i}: memref<?xf32>):\ncf.br ^b{j}(%w{i} : memref<?xf32>)",
        "^b{j}(%v{j}: memref<?xf32>):\n" + _LOAD,
    ),
    "backwards": lambda count: main(
        f"{_BUFFER}\ncf.br ^b{count}(%v0 : memref<?xf32>)\n"
        + each("^b{j}(%w{j}: memref<?xf32>):\ncf.br ^b{i}(%w{j} : memref<?xf32>)", count)
        + "^b0(%w0: memref<?xf32>):\n%r = memref.load %w0[%c0] : memref<?xf32>"
    ),
    "diamonds": lambda count: _chain(
        f"{_BUFFER}\ncf.br ^b0(%v0 : memref<?xf32>)",
        "^b{i}(%w{i}: memref<?xf32>):\ncf.cond_br %yes, ^b{j}(%w{i} : memref<?xf32>), ^c{i}\n"
        "^c{i}:\n%m{i} = memref.alloc(%n) : memref<?xf32>\ncf.br ^b{j}(%m{i} : memref<?xf32>)",
        "^b{j}(%v{j}: memref<?xf32>):\n" + _LOAD,
    )(count // 2),
    "tensor_blocks": _chain(
        f"{_TENSOR}\ncf.br ^b0(%v0 : tensor<?xf32>)",
        "^b{i}(%w{i}: tensor<?xf32>):\n%u{i} = tensor.insert %two into %w{i}[%c0] : tensor<?xf32>\n"
        "cf.br ^b{j}(%u{i} : tensor<?xf32>)",
        "^b{j}(%v{j}: tensor<?xf32>):\n" + _EXTRACT,
    ),
    "calls": lambda count: _calls(count, "%b = call @f{i}(%a) : (f32) -> f32"),
    "guarded_calls": lambda count: _calls(
        count,
        "%p = arith.cmpf ord, %a, %a : f32\n%b = scf.if %p -> f32 {{\n%c = func.call @f{i}(%a) : (f32) -> f32\n"
        "scf.yield %c : f32 }} else {{ scf.yield %a : f32 }}",
    ),
}
OP_CHAINS = {
    "floats": _chain(
        "%v0 = arith.addf %x, %one : f32",
        "%v{j} = arith.mulf %v{i}, %x : f32",
        "%r = arith.divf %v{j}, %x : f32",
    ),
    "indices": _chain(
        "%v0 = arith.muli %n, %n : index", "%v{j} = arith.muli %v{i}, %n : index", _INDEXED
    ),
    "affine": _chain(
        "%v0 = arith.muli %n, %n : index",
        "%v{j} = affine.apply affine_map<(d) -> (d mod 7 + d floordiv 5)>(%v{i})",
        _INDEXED,
    ),
    "inserts": _chain(
        _TENSOR, "%v{j} = tensor.insert %two into %v{i}[%c0] : tensor<?xf32>", _EXTRACT
    ),
    "slices": _chain(
        _TENSOR,
        "%v{j} = tensor.extract_slice %v{i}[0] [%n] [1] : tensor<?xf32> to tensor<?xf32>",
        _EXTRACT,
    ),
    "elementwise": _chain(_TENSOR, "%v{j} = arith.maximumf %v{i}, %v0 : tensor<?xf32>", _EXTRACT),
    "selects": _chain(_BUFFER, "%v{j} = arith.select %yes, %v{i}, %v0 : memref<?xf32>", _LOAD),
    "views": _chain(
        _BUFFER, "%v{j} = memref.subview %v{i}[0] [%n] [1] : memref<?xf32> to memref<?xf32>", _LOAD
    ),
    "copies": lambda count: _chain(
        _BUFFER,
        "%v{j} = memref.alloc(%n) : memref<?xf32>\nmemref.copy %v{i}, %v{j} : memref<?xf32> to memref<?xf32>",
        _LOAD,
    )(count // 2),
    "loops": lambda count: _chain(
        _TENSOR,
        "%v{j} = scf.for %i = %c0 to %n step %c1 iter_args(%a = %v{i}) -> tensor<?xf32> {{\n"
        "%b = tensor.insert %two into %a[%i] : tensor<?xf32>\nscf.yield %b : tensor<?xf32> }}",
        _EXTRACT,
    )(count // 3),
    "linalg": _chain(
        _TENSOR,
        "%v{j} = linalg.max ins(%v{i}, %v0 : tensor<?xf32>, tensor<?xf32>) outs(%v0 : tensor<?xf32>) -> tensor<?xf32>",
        _EXTRACT,
    ),
    "operands": lambda count: main(
        each("%v{i} = arith.addf %x, %one : f32", count)
        + f"%t = tensor.from_elements {each('%v{i},', count)} %x : tensor<{count + 1}xf32>\n"
        + f"%r = tensor.extract %t[%n] : tensor<{count + 1}xf32>"
    ),
    "vectors": _chain(
        f"{_TWO}%v0 = vector.broadcast %x : f32 to vector<4xf32>",
        "%v{j} = vector.insert %two, %v{i}[%n] : f32 into vector<4xf32>",
        "%r = vector.extract %v{j}[1] : f32 from vector<4xf32>",
    ),
}


def _attribute(text):
    return f"module attributes {{a.b = {text}}} {{}}"


def _aliases(first, link, count):
    return f"{first}\n{each(link, count)}"


def _vector(shape, position):
    return main(
        f"""%v = vector.broadcast %x : f32 to vector<{shape}xf32>
        %w = arith.addf %v, %v : vector<{shape}xf32>
        %r = vector.extract %w[{position}] : f32 from vector<{shape}xf32>"""
    )


def _constant(literal, type, use):
    return main(f"%t = arith.constant {literal} : {type}\n" + use.replace("TYPE", type))


def _global(literal):
    return main(
        f"""%m = memref.get_global @g : memref<{HUGE}xf32>
        memref.store %x, %m[%n, %n, %n] : memref<{HUGE}xf32>
        %r = memref.load %m[%c1, %c1, %c1] : memref<{HUGE}xf32>""",
        f'memref.global "private" @g : memref<{HUGE}xf32> = {literal}',
    )


def _allocation(op):
    return main(
        f"""%m = memref.{op}() : memref<{HUGE}xf32>
        memref.store %x, %m[%n, %n, %n] : memref<{HUGE}xf32>
        %r = memref.load %m[%c1, %c1, %c1] : memref<{HUGE}xf32>"""
    )


def _ranked(rank):
    type, zeros = f"tensor<{'1x' * rank}f32>", ", ".join(["%c0"] * rank)
    return main(
        f"""%t = tensor.splat %x : {type}
        %u = arith.addf %t, %t : {type}
        %r = tensor.extract %u[{zeros}] : {type}"""
    )


_READ = "%r = tensor.extract %t[%n, %n, %n] : TYPE"
_WRITE = (
    "%u = tensor.insert %x into %t[%c0, %c0, %n] : TYPE\n%r = tensor.extract %u[%n, %n, %n] : TYPE"
)
_SUM = """%z = arith.constant dense<0.0> : tensor<f32>
    %s = linalg.reduce { arith.addf } ins(%t : TYPE) outs(%z : tensor<f32>) dimensions = [0, 1, 2]
    %r = tensor.extract %s[] : tensor<f32>"""

#: By a count that is far past any limit. Each works or is refused, in seconds.
EXCESSES = {
    "modules": lambda n: "module {" * n + "}" * n,
    "ifs": NESTS["if"],
    "tuples": lambda n: _attribute("tuple<" * n + ">" * n),
    "function_types": lambda n: _attribute("() -> (" * n + ")" * n),
    "structs": lambda n: _attribute("!llvm.struct<(" + "struct<(" * n + ")>" * (n + 1)),
    "llvm_arrays": lambda n: _attribute(
        "!llvm.array<1 x " + "array<1 x " * n + "i8" + ">" * (n + 1)
    ),
    "async_values": lambda n: _attribute("!async.value<" * n + "f32" + ">" * n),
    "arrays": lambda n: _attribute("[" * n + "]" * n),
    "dictionaries": lambda n: _attribute("{a = " * n + "1" + "}" * n),
    "dense_rows": lambda n: _attribute(f"dense<{'[' * n}1{']' * n}> : tensor<{'1x' * n}i8>"),
    "call_sites": lambda n: (
        "module {} loc(" + "callsite(unknown at " * n + "unknown" + ")" * (n + 1)
    ),
    "location_aliases": lambda n: _aliases("#l0 = loc(unknown)", '#l{j} = loc("a"(#l{i}))', n),
    "doubling_aliases": lambda n: _aliases("!t0 = i8", "!t{j} = tuple<!t{i}, !t{i}>", n),
    "copied_aliases": lambda n: (
        _aliases(f'#a0 = "{"x" * n}"', "#a{j} = [#a{i}, #a{i}]", 17) + _attribute("#a17")
    ),
    "repeated_aliases": lambda n: (
        _aliases("#a0 = 1", "#a{j} = [#a{i}, #a{i}]", 17) + _attribute(f"[{'#a17, ' * n}0]")
    ),
    "parentheses": lambda n: _attribute(f"affine_map<(d) -> ({'(' * n}d{')' * n})>"),
    "negations": lambda n: _attribute(f"affine_map<(d) -> ({'- ' * n}d)>"),
    "quotients": lambda n: _attribute(f"affine_map<(d) -> (d{' floordiv 3 + d' * n})>"),
    "digits": lambda n: _attribute("9" * n),
    "results": lambda n: main(f"%r:{n}000000 = arith.addf %x, %x : f32"),
    "rank": _ranked,
    "doubling_calls": lambda _: _calls(
        60,
        "%p = arith.cmpf uno, %a, %a : f32\n%b = scf.if %p -> f32 {{\n%c = func.call @f{i}(%a) : (f32) -> f32\n"
        "%d = func.call @f{i}(%c) : (f32) -> f32\nscf.yield %d : f32 }} else {{ scf.yield %a : f32 }}",
    ),
    "wide_integer": lambda _: main(
        "%w = arith.extui %count : i32 to i16777215\n%q = arith.muli %w, %w : i16777215\n"
        "%r = arith.uitofp %q : i16777215 to f32"
    ),
    "wide_constant": lambda _: _attribute(
        "-1 : si16777215, a.c = 0x" + "F" * 2990 + " : i16777215"
    ),
    "splat_read": lambda _: _constant("dense<2.0>", f"tensor<{HUGE}xf32>", _READ),
    "splat_written": lambda _: _constant("dense<2.0>", f"tensor<{HUGE}xf32>", _WRITE),
    "splat_summed": lambda _: _constant("dense<2.0>", f"tensor<{HUGE}xf32>", _SUM),
    "splat_returned": lambda _: (
        f"func.func @main() -> tensor<{HUGE}xf32> {{\n"
        f"%t = arith.constant dense<2.0> : tensor<{HUGE}xf32>\nreturn %t : tensor<{HUGE}xf32> }}"
    ),
    "splat_of_a_gigabyte": lambda _: _constant("dense<2.0>", "tensor<1000x1000x250xf32>", _WRITE),
    "sparse_at_the_limit": lambda _: _constant(
        "sparse<[[1, 1, 1]], [2.0]>", "tensor<32x1024x1024xf32>", _READ
    ),
    "sparse_read": lambda _: _constant("sparse<[[1, 1, 1]], [2.0]>", f"tensor<{HUGE}xf32>", _READ),
    "sparse_indices": lambda n: _attribute(f"sparse<0, 1> : tensor<{'9x' * n}i8>"),
    "splat_global": lambda _: _global("dense<2.0>"),
    "zero_global": lambda _: _global("dense<0.0>"),
    "llvm_global": lambda _: main(
        "%p = llvm.mlir.addressof @g : !llvm.ptr\n%r = llvm.load %p : !llvm.ptr -> f32",
        "llvm.mlir.global @g(dense<2.0> : tensor<1000000000000000xf32>) : !llvm.array<1000000000000000 x f32>",
    ),
    "allocation": lambda _: _allocation("alloc"),
    "stack_allocation": lambda _: _allocation("alloca"),
    "overflowing_shape": lambda _: _constant(
        "dense<2.0>", f"tensor<{'4611686018427387904x' * 3}f32>", _WRITE
    ),
    "long_vector": lambda _: _vector("1000000000000000", "%n"),
    "vector_of_a_million": lambda _: _vector("1000000", "%n"),
    "vector_rows": lambda _: _vector(HUGE, "1, 1, %n"),
    "vector_splat": lambda _: _constant(
        "dense<2.0>",
        f"vector<{HUGE}xf32>",
        "%u = vector.insert %one, %t[0, 0, 0] : f32 into TYPE\n%r = vector.extract %u[0, 0, %n] : f32 from TYPE",
    ),
    "vector_transfer": lambda _: main(
        f"""%m = memref.alloc(%n, %n, %n) : memref<?x?x?xf32>
        %v = vector.transfer_read %m[%c0, %c0, %c0], %x : memref<?x?x?xf32>, vector<{HUGE}xf32>
        vector.transfer_write %v, %m[%n, %n, %n] : vector<{HUGE}xf32>, memref<?x?x?xf32>
        %r = vector.multi_reduction <add>, %v, %x [0, 1, 2] : vector<{HUGE}xf32> to f32"""
    ),
    "vector_mask": lambda _: main(
        """%m = vector.constant_mask [5] : vector<1000000000000xi1>
        %s = vector.step : vector<1000000000000xindex>
        %t = arith.select %m, %s, %s : vector<1000000000000xi1>, vector<1000000000000xindex>
        vector.print %t : vector<1000000000000xindex>
        vector.print %m : vector<1000000000000xi1>
        %r = arith.addf %x, %x : f32"""
    ),
}
