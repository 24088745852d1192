"""Random programs that are well defined, end, and print what they see of their data.

They nest scf ops inside arbitrary cf graphs, and pass tensors and buffers through block arguments,
calls, selects and views. Every decision at run time comes from @pick, which gives 0 once its fuel
is spent; 0 always means the way forward, out of the loop or out of the recursion.
"""

import random
from itertools import count

WHOLE, HALF = "tensor<8xi32>", "tensor<4xi32>"
BUFFER, VIEW = "memref<8xi32>", "memref<4xi32, strided<[1], offset: ?>>"
SLOTS = f"memref<2x{BUFFER}>"
LENGTH = {WHOLE: 8, HALF: 4, BUFFER: 8, VIEW: 4}
PRELUDE = """
memref.global "private" @state : memref<2xi32> = dense<[{seed}, 60]>
memref.global "private" @shared : memref<8xi32> = dense<[8, 7, 6, 5, 4, 3, 2, 1]>
func.func private @pick(%bound: index) -> index {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %shift = arith.constant 16 : i32
  %factor = arith.constant 1103515245 : i32
  %state = memref.get_global @state : memref<2xi32>
  %old = memref.load %state[%c0] : memref<2xi32>
  %fuel = memref.load %state[%c1] : memref<2xi32>
  %scaled = arith.muli %old, %factor : i32
  %new = arith.addi %scaled, %one : i32
  %less = arith.subi %fuel, %one : i32
  memref.store %new, %state[%c0] : memref<2xi32>
  memref.store %less, %state[%c1] : memref<2xi32>
  %high = arith.shrui %new, %shift : i32
  %wide = arith.index_cast %high : i32 to index
  %choice = arith.remui %wide, %bound : index
  %going = arith.cmpi sgt, %fuel, %zero : i32
  %result = arith.select %going, %choice, %c0 : index
  return %result : index
}}
"""


def generate(seed):
    return Generator(seed).program()


def listed(values):
    """`%a, %b : t, u` from (name, type) pairs."""
    names, types = ", ".join(n for n, _ in values), ", ".join(t for _, t in values)
    return f"{names} : {types}" if values else ""


def declared(values):
    return ", ".join(f"{name}: {type}" for name, type in values)


class Generator:
    """A scope is the list of the (name, type) pairs that are visible."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lines = [PRELUDE.format(seed=self.rng.getrandbits(30))]
        self.numbers = count()
        self.types = self.rng.choice(
            [[WHOLE], [WHOLE, WHOLE, HALF], [BUFFER], [BUFFER, BUFFER, VIEW], [*LENGTH]]
            + [[BUFFER, BUFFER, SLOTS]] * (seed % 2)
        )
        self.signatures = {
            f"@f{n}": (self.some_types(), self.some_types()) for n in range(self.rng.randint(0, 2))
        }
        self.function = None
        self.budget = 0

    def some_types(self, least=0):
        return self.rng.choices(self.types, k=self.rng.randint(least, 3))

    def fresh(self, types):
        return [(f"%v{next(self.numbers)}", type) for type in types]

    def emit(self, line):
        self.lines.append(line)

    def define(self, text):
        name = f"%v{next(self.numbers)}"
        self.emit(f"{name} = {text}")
        return name

    def define_all(self, scope, types, text):
        results = self.fresh(types)
        self.emit((", ".join(name for name, _ in results) + " = ") * bool(results) + text)
        scope += results

    def program(self):
        for name, (inputs, outputs) in [*self.signatures.items(), ("@main", ([], []))]:
            self.function = name
            scope, is_main = self.fresh(inputs), self.function == "@main"
            head = f"{self.function}({declared(scope)}) -> ({', '.join(outputs)})"
            self.emit(f"func.func {'' if is_main else 'private '}{head} {{")
            self.emit("\n".join(f"%c{n} = arith.constant {n} : index" for n in range(6)))
            self.emit("%pad = arith.constant 0 : i32")
            if is_main and BUFFER in self.types:
                scope.append((self.filled(f"memref.alloca() : {BUFFER}"), BUFFER))
            self.budget = 14 if is_main else 6
            self.graph(scope, 0, "func.return", outputs)
            self.emit("}")
        return "\n".join(self.lines) + "\n"

    def pick(self, bound):
        return self.define(f"func.call @pick(%c{bound}) : (index) -> index")

    def condition(self):
        return self.define(f"arith.cmpi ne, {self.pick(self.rng.choice([2, 3]))}, %c0 : index")

    def index(self, bound):
        return self.pick(bound) if self.rng.random() < 0.2 else f"%c{self.rng.randrange(bound)}"

    def number(self):
        return self.define(f"arith.constant {self.rng.randint(10, 99)} : i32")

    def value(self, scope, type):
        known = [name for name, its_type in scope if its_type == type]
        if known and self.rng.random() < 0.85:
            return self.rng.choice(known[-3:] if self.rng.random() < 0.5 else known)
        scope.append((self.make(scope, type), type))
        return scope[-1][0]

    def values(self, scope, types):
        return [(self.value(scope, type), type) for type in types]

    def filled(self, allocation):
        buffer = self.define(allocation)
        self.emit(f"linalg.fill ins({self.number()} : i32) outs({buffer} : {BUFFER})")
        return buffer

    def make(self, scope, type):
        roll = self.rng.random()
        if type == VIEW:
            whole, at = self.value(scope, BUFFER), self.index(5)
            return self.define(f"memref.subview {whole}[{at}] [4] [1] : {BUFFER} to {VIEW}")
        if type == BUFFER and roll < 0.15:
            return self.define(f"memref.get_global @shared : {BUFFER}")
        if type == SLOTS:
            slots = self.define(f"memref.alloc() : {SLOTS}")
            for at in ("%c0", "%c1"):
                self.emit(f"memref.store {self.value(scope, BUFFER)}, {slots}[{at}] : {SLOTS}")
            return slots
        if type == BUFFER and roll < 0.2:
            raw, shift = (
                self.define("memref.alloc() : memref<64xi8>"),
                self.define("arith.constant 32 : index"),
            )
            return self.filled(f"memref.view {raw}[{shift}][] : memref<64xi8> to {BUFFER}")
        if type == BUFFER:
            return self.filled(f"memref.alloc() : {BUFFER}")
        if type == HALF and roll < 0.7:
            whole, at = self.value(scope, WHOLE), self.index(5)
            return self.define(f"tensor.extract_slice {whole}[{at}] [4] [1] : {WHOLE} to {HALF}")
        if self.rng.random() < 0.3:
            numbers = self.rng.sample(range(100), LENGTH[type])
            return self.define(f"arith.constant dense<{numbers}> : {type}")
        empty = self.define(f"tensor.empty() : {type}")
        return self.define(
            f"linalg.fill ins({self.number()} : i32) outs({empty} : {type}) -> {type}"
        )

    def show(self, name, type):
        if type == SLOTS:
            name, type = self.define(f"memref.load {name}[{self.index(2)}] : {SLOTS}"), BUFFER
        lanes = f"vector<{LENGTH[type]}xi32>"
        read = f"vector.transfer_read {name}[%c0], %pad {{in_bounds = [true]}} : {type}, {lanes}"
        self.emit(f"vector.print {self.define(read)} : {lanes}")

    def graph(self, scope, depth, exit, types):
        """Blocks with any edges at all, beside a forward edge from each but the last."""
        size = self.rng.choice([1, 1, 2, 3, 4, 5])
        edges = [[self.rng.randint(i + 1, size - 1)] for i in range(size - 1)] + [[]]
        for i in range(size - 1):
            edges[i] += self.rng.choices(range(1, size), k=self.rng.choice([0, 1, 1, 2]))
            if not any(i + 1 in targets for targets in edges[: i + 1]):
                edges[i].append(i + 1)
        labels = [f"^b{next(self.numbers)}" for _ in range(size)]
        arguments = [[]] + [self.fresh(self.some_types()) for _ in range(size - 1)]
        scopes = []
        for i in range(size):
            # Every block has an edge from an earlier one, so its dominators come before it.
            dominators = [d for d in range(i) if i not in reachable(edges, without=d)]
            here = [*(scopes[dominators[-1]] if i else scope), *arguments[i]]
            scopes.append(here)
            if i:
                self.emit(f"{labels[i]}({declared(arguments[i])}):")
            self.statements(here, depth)
            passed = [listed(self.values(here, [t for _, t in arguments[j]])) for j in edges[i]]
            jumps = [labels[j] + f"({p})" * bool(p) for j, p in zip(edges[i], passed, strict=True)]
            if jumps:
                self.branch(jumps)
            else:
                self.leave(here, exit, types)

    def branch(self, jumps):
        if len(jumps) == 1:
            self.emit(f"cf.br {jumps[0]}")
        elif len(jumps) == 2:
            self.emit(f"cf.cond_br {self.condition()}, {jumps[1]}, {jumps[0]}")
        else:
            flag = self.define(f"arith.index_cast {self.pick(len(jumps))} : index to i32")
            cases = ", ".join(f"{n or 'default'}: {jump}" for n, jump in enumerate(jumps))
            self.emit(f"cf.switch {flag} : i32, [{cases}]")

    def leave(self, scope, exit, types):
        for name, type in self.rng.sample(
            scope, min(len(scope), 3 if self.function == "@main" and not types else 1)
        ):
            self.show(name, type)
        self.emit(f"{exit} {listed(self.values(scope, types))}")

    def body(self, scope, depth, types, exit="scf.yield"):
        inner = list(scope)
        self.statements(inner, depth + 1)
        self.leave(inner, exit, types)

    def statements(self, scope, depth):
        simple = [self.update, self.update, self.update, self.look, self.select, self.call]
        nested = [self.if_, self.for_, self.for_, self.while_, self.switch, self.execute_region]
        for _ in range(self.rng.randint(0, 4) if self.budget > 0 else self.rng.randint(0, 1)):
            self.budget -= 1
            if depth < 3 and self.budget > 0 and self.rng.random() < 0.3:
                self.budget -= 2
                self.rng.choice(nested)(scope, depth, self.some_types())
            else:
                self.rng.choice(simple)(scope, self.rng.choice(self.types))

    def look(self, scope, type):
        if type == BUFFER and self.rng.random() < 0.3:
            self.free_by_hand()
        self.show(self.value(scope, type), type)

    def free_by_hand(self):
        """On one path only, which leaves the other to the compiler."""
        buffer = self.filled(f"memref.alloc() : {BUFFER}")
        self.show(buffer, BUFFER)
        self.emit(f"scf.if {self.condition()} {{\nmemref.dealloc {buffer} : {BUFFER}\n}}")

    def select(self, scope, type):
        a, b = self.value(scope, type), self.value(scope, type)
        self.define_all(scope, [type], f"arith.select {self.condition()}, {a}, {b} : {type}")

    def update(self, scope, type):
        target, other, roll = self.value(scope, type), self.value(scope, type), self.rng.random()
        if type == SLOTS and roll < 0.5:
            self.emit(
                f"memref.store {self.value(scope, BUFFER)}, {target}[{self.index(2)}] : {type}"
            )
        elif type == SLOTS:
            self.define_all(scope, [BUFFER], f"memref.load {target}[{self.index(2)}] : {type}")
        elif type == BUFFER and roll < 0.25 and other != target:
            self.emit(f"linalg.add ins({other}, {target} : {type}, {type}) outs({target} : {type})")
        elif type in (BUFFER, VIEW):
            self.emit(f"memref.store {self.number()}, {target}[{self.index(4)}] : {type}")
        else:
            self.define_all(scope, [type], self.tensor_update(scope, type, target, other))

    def tensor_update(self, scope, type, target, other):
        kind = self.rng.randrange(8 if type == WHOLE else 5)
        if kind == 0:
            inputs = f"{other}, {self.value(scope, type)} : {type}, {type}"
            return f"linalg.sub ins({inputs}) outs({target} : {type}) -> {type}"
        if kind == 1:
            maps = f"affine_map<(i) -> ({LENGTH[type] - 1} - i)>, affine_map<(i) -> (i)>"
            return f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
              ins({other} : {type}) outs({target} : {type}) {{
              ^bb0(%mirrored: i32, %old: i32):
                %sum = arith.addi %mirrored, %old : i32
                linalg.yield %sum : i32
              }} -> {type}"""
        if kind == 2:
            return f"linalg.fill ins({self.number()} : i32) outs({target} : {type}) -> {type}"
        if kind == 3:
            pair = self.define(
                f"arith.constant dense<{self.rng.sample(range(100), 2)}> : vector<2xi32>"
            )
            return (
                f"vector.transfer_write {pair}, {target}[{self.index(3)}] : vector<2xi32>, {type}"
            )
        if kind == 4:
            element = self.define(f"tensor.extract {other}[{self.index(4)}] : {type}")
            changed = self.define(f"arith.addi {element}, {self.number()} : i32")
            return f"tensor.insert {changed} into {target}[{self.index(4)}] : {type}"
        if kind == 5:
            return f"""scf.forall (%at) = (0) to (8) step (4)
                shared_outs(%out = {target}) -> {WHOLE} {{
              %mine = tensor.extract_slice %out[%at] [4] [1] : {WHOLE} to {HALF}
              %theirs = tensor.extract_slice {other}[2] [4] [1] : {WHOLE} to {HALF}
              %part = linalg.add ins(%mine, %theirs : {HALF}, {HALF})
                outs(%mine : {HALF}) -> {HALF}
              scf.forall.in_parallel {{
                tensor.parallel_insert_slice %part into %out[%at] [4] [1] : {HALF} into {WHOLE}
              }}
            }}"""
        at = self.index(5)
        if kind == 6:
            part = self.define(f"tensor.extract_slice {target}[{at}] [4] [1] : {WHOLE} to {HALF}")
            scope.append((part, HALF))
            part = self.define(self.tensor_update(scope, HALF, part, self.value(scope, HALF)))
        else:
            part = self.value(scope, HALF)
        scope.append((part, HALF))
        return f"tensor.insert_slice {part} into {target}[{at}] [4] [1] : {HALF} into {WHOLE}"

    def call(self, scope, type):
        if not self.signatures:
            self.update(scope, type)
            return
        callee = self.rng.choice(list(self.signatures))
        inputs, outputs = self.signatures[callee]
        arguments = ", ".join(name for name, _ in self.values(scope, inputs))
        call = f"func.call {callee}({arguments}) : ({', '.join(inputs)}) -> ({', '.join(outputs)})"
        if callee < self.function:
            self.define_all(scope, outputs, call)
            return
        outer, results = list(scope), []
        self.define_all(scope, outputs, f"scf.if {self.condition()} -> ({', '.join(outputs)}) {{")
        self.define_all(results, outputs, call)
        self.emit(f"scf.yield {listed(results)}\n}} else {{")
        self.leave(outer, "scf.yield", outputs)
        self.emit("}")

    def open(self, scope, types, text):
        """Starts an op with regions, and gives the scope that they see."""
        outer = list(scope)
        self.define_all(scope, types, text + " {")
        return outer

    def if_(self, scope, depth, types):
        outer = self.open(scope, types, f"scf.if {self.condition()} -> ({', '.join(types)})")
        self.body(outer, depth, types)
        self.emit("} else {")
        self.body(outer, depth, types)
        self.emit("}")

    def switch(self, scope, depth, types):
        arrow = f" -> {', '.join(types)}" * bool(types)
        outer = self.open(scope, types, f"scf.index_switch {self.pick(3)}{arrow} case 1")
        for following in ("} case 2 {", "} default {", "}"):
            self.body(outer, depth, types)
            self.emit(following)

    def execute_region(self, scope, depth, types):
        outer = self.open(scope, types, f"scf.execute_region -> ({', '.join(types)})")
        self.graph(outer, depth + 1, "scf.yield", types)
        self.emit("}")

    def carried(self, scope, types):
        arguments, inits = self.fresh(types), self.values(scope, types)
        pairs = zip(arguments, inits, strict=True)
        return arguments, ", ".join(f"{argument} = {init}" for (argument, _), (init, _) in pairs)

    def for_(self, scope, depth, types):
        arguments, assignments = self.carried(scope, types)
        carried = f"iter_args({assignments}) -> ({', '.join(types)})" * bool(types)
        trips = self.pick(4) if self.rng.random() < 0.6 else "%c2"
        head = f"scf.for %i{next(self.numbers)} = %c0 to {trips} step %c1 {carried}"
        self.body(self.open(scope, types, head) + arguments, depth, types)
        self.emit("}")

    def while_(self, scope, depth, types):
        inputs = self.some_types()
        arguments, assignments = self.carried(scope, inputs)
        head = f"scf.while ({assignments}) : ({', '.join(inputs)}) -> ({', '.join(types)})"
        outer = self.open(scope, types, head)
        self.body(outer + arguments, depth, types, f"scf.condition({self.condition()})")
        arguments = self.fresh(types)
        self.emit(f"}} do {{\n^bb0({declared(arguments)}):")
        self.body(outer + arguments, depth, inputs)
        self.emit("}")


def reachable(edges, without):
    seen = [0] * (without != 0)
    for block in seen:  # Grows as it goes.
        seen += {target for target in edges[block] if target != without and target not in seen}
    return seen
