"""Random flows of tiles of several sizes, which overlap in ZA, against the interpreter."""

import os
import random
from itertools import count

from targets.tools import needs_emulation

from .harness import compare

SEEDS = range(*map(int, os.environ.get("LAMINA_SME_SEEDS", "0 3").split()))
TYPES = [
    f"vector<{shape}>" for shape in ("[4]x[4]xi32", "[2]x[2]xi64", "[8]x[8]xi16", "[2]x[4]xi64")
]


class Flow:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count()
        values = {self.name(): self.random.choice(TYPES) for _ in range(self.random.randint(2, 4))}
        self.lines = [f"{name} = data : {type}" for name, type in values.items()]
        self.block(values, 4, 2)
        for name in self.random.sample([*values], 3):
            self.lines.append(f"show {name} : {values[name]}")

    def name(self):
        return f"%v{next(self.numbers)}"

    def pick(self, values, type):
        return self.random.choice([name for name in values if values[name] == type])

    def block(self, values, length, depth):
        for _ in range(length):
            self.random.choice([self.update, self.add, *[self.region] * depth])(values, depth)

    def update(self, values, _):
        type, row, new = self.random.choice([*values.values()]), self.name(), self.name()
        line = f"vector<{type.partition('x')[2]}"
        self.lines += [
            f"{row} = vector.extract {self.pick(values, type)}[0] : {line} from {type}",
            f"{new} = vector.insert {row}, {self.pick(values, type)}[1] : {line} into {type}",
        ]
        values[new] = type

    def add(self, values, _):
        type, new = self.random.choice([*values.values()]), self.name()
        operands = f"{self.pick(values, type)}, {self.pick(values, type)}"
        self.lines.append(f"{new} = arith.subi {operands} : {type}")
        values[new] = type

    def region(self, values, depth):
        types = self.random.choices([*values.values()], k=self.random.randint(1, 3))
        listed, results = ", ".join(types), [self.name() for _ in types]
        carried, head = {self.name(): type for type in types}, f"{', '.join(results)} ="
        inits = ", ".join(f"{name} = {self.pick(values, type)}" for name, type in carried.items())

        def body(inside):
            self.block(inside, self.random.randint(0, 2), depth - 1)
            passed = ", ".join(self.pick(inside, type) for type in types)
            self.lines.append(f"scf.yield {passed} : {listed} }}")

        if self.random.random() < 0.6:
            bounds = f"{self.name()} = %c0 to %c{self.random.randint(0, 3)} step %c1"
            self.lines.append(f"{head} scf.for {bounds} iter_args({inits}) -> ({listed}) {{")
            body(values | carried)
        else:
            test = self.name()
            self.lines.append(f"{test} = arith.cmpi eq, %c1, %c{self.random.randint(0, 1)} : index")
            self.lines.append(f"{head} scf.if {test} -> ({listed}) {{")
            body({**values})
            self.lines.append("else {")
            body({**values})
        values.update(zip(results, types, strict=True))


@needs_emulation
def test_random_flows(tmp_path, capfd):
    bodies = ["\n".join(Flow(seed).lines) for seed in SEEDS]
    compare(bodies, tmp_path, capfd, "-mattr=+sme", "-O0", lengths=(256,))


@needs_emulation
def test_branches_that_swap_their_tiles(tmp_path, capfd):
    type = TYPES[3]
    three = f"index, {type}, {type}"
    body = f"""%a = data : {type}\n%b = data : {type}
        %w:3 = scf.while (%n = %c0, %p = %a, %q = %b) : ({three}) -> ({three}) {{
          %more = arith.cmpi ult, %n, %c2 : index
          scf.condition(%more) %n, %q, %p : {three}
        }} do {{
        ^bb0(%m: index, %r: {type}, %s: {type}):
          %t = arith.subi %r, %s : {type}\n%l = arith.addi %m, %c1 : index
          scf.yield %l, %t, %s : {three}
        }}
        cf.br ^loop(%c0, %w#1, %w#2 : {three})
      ^loop(%i: index, %x: {type}, %y: {type}):
        %next = arith.addi %i, %c1 : index\n%again = arith.cmpi ult, %i, %c3 : index
        cf.cond_br %again, ^loop(%next, %y, %x : {three}), ^end(%y : {type})
      ^end(%z: {type}):
        show %x : {type}\nshow %z : {type}"""
    compare([body], tmp_path, capfd, "-mattr=+sme", "-O0", lengths=(256,))
