"""Tile allocation: assigns each tile value a part of ZA, or a spill slot if none is left.

An instruction updates its tile in place, and a branch moves no data, so the values that either one
ties together must share a tile. Copies are first inserted to make that possible everywhere. A copy
is then coalesced if its two sides are never live with different contents, and the interference
graph is coloured, starting with the most used values.
"""

import itertools
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from lamina import ir
from lamina.analysis.dominance import reverse_postorder
from lamina.dialects import arm_sme, cf, func
from lamina.ir.errors import warning
from lamina.ir.location import describe_location
from lamina.rewrite import replace
from lamina.spec import Branch

#: How many times more often a block is taken to run, for each loop that it is in.
_TRIPS = 8
#: MLIR's exact wording, which `-verify-diagnostics` expects in programs written for MLIR.
_SPILL_WARNING = (
    "failed to allocate SME virtual tile to operation, tile value will go through memory,"
    " expect degraded performance"
)
_BLANKS = arm_sme.Zero | arm_sme.GetTile


def tiles_among(values: Iterable[ir.Value]) -> list[ir.Value]:
    return [value for value in values if arm_sme.is_tile(value.type)]


def _check(function: func.Func) -> None:
    for op in function.walk():
        is_known = isinstance(op, arm_sme.TileOp | Branch) and op.parent_op is function
        values = function.arguments if op is function else (*op.operands, *op.results)
        if (tiles := tiles_among(values)) and not is_known:
            message = f"'{op.name}' cannot work on a {tiles[0].type} that is in an SME tile"
            raise ir.Error(message, op.loc)


def _copy(b: ir.Builder, value: ir.Value) -> ir.Value:
    if isinstance(value.op, _BLANKS):  # Cheaper to make again than to keep.
        return b.clone(value.op).result
    return b(arm_sme.CopyTile(value))


def _separate_edges(op: Branch) -> None:
    """Split each edge that carries tiles, so that its copies run only when that edge is taken."""
    for index, target in enumerate(op.successors):
        if tiles_among(values := op.flow(index).sources):
            ir.edit.place_block(block := ir.Block(), op.block.region, op.block.next)
            ir.Builder.at_end(block, op.loc).insert(cf.Br(target, values))
            op.set_successor(index, block, ())


def insert_copies(function: func.Func) -> None:
    """Copy each tile that is updated in place or crosses a branch, so tied values can share one."""
    _check(function)
    for branch in function.collect(Branch):
        if len(branch.successors) > 1:
            _separate_edges(branch)
    for op in function.walk():
        is_update = isinstance(op, arm_sme.TileOp) and not isinstance(op, arm_sme.CopyTile)
        if isinstance(op, Branch) or (is_update and tiles_among(op.results)):
            for index, value in enumerate(op.operands):
                if arm_sme.is_tile(value.type):
                    ir.edit.set_operand(op, index, _copy(ir.Builder.before(op), value))
    for block in function.body.blocks:
        for argument in tiles_among(block.arguments):
            loc = next((user.loc for user in block.users), function.loc)
            copy = arm_sme.CopyTile(argument)
            ir.replace_uses(argument, copy.result)
            ir.Builder.at_start(block, loc).insert(copy)
    for op in function.walk():
        if isinstance(op, _BLANKS) and not op.is_used:
            ir.edit.erase(op)


def _live_out(region: ir.Region) -> dict[ir.Block, set[ir.Value]]:
    """Return the tiles live out of each block, found by walking from each use to its definition."""
    live_out = defaultdict[ir.Block, set[ir.Value]](set)
    for block in region.blocks:
        for value in {value for op in block.ops for value in tiles_among(op.operands)}:
            pending = [] if value.block is block else block.predecessors
            while pending:
                if value not in live_out[earlier := pending.pop()]:
                    live_out[earlier].add(value)
                    pending += () if value.block is earlier else earlier.predecessors
    return live_out


def _frequencies(region: ir.Region) -> dict[ir.Block, int]:
    order = {block: number for number, block in enumerate(reverse_postorder(region))}
    depths = Counter[ir.Block]()
    for head, number in order.items():
        pending = [block for block in head.predecessors if order.get(block, -1) >= number]
        loop = {head} if pending else set()
        while pending:
            if (block := pending.pop()) not in loop and order.get(block, -1) > number:
                loop.add(block)
                pending += block.predecessors
        depths.update(loop)
    return {block: _TRIPS ** depths[block] for block in region.blocks}


class _Web:
    """A set of values that share a tile, and so one node of the interference graph."""

    def __init__(self, value: ir.Value, number: int) -> None:
        self.values, self.type = [value], value.type
        self.neighbours: set[_Web] = set()
        self.weight, self.number = 0, number
        self.tile_id: int | None = None

    def parts(self, tile_id: int) -> set[int]:
        """Return which of ZA's 16 smallest tiles a tile overlaps, or a spill slot's own ID."""
        step = arm_sme.tile_count(self.type)
        return {tile_id, *range(tile_id, arm_sme.FIRST_SPILLED_ID, step)}

    def colour(self) -> None:
        others = (web.parts(web.tile_id) for web in self.neighbours if web.tile_id is not None)
        taken, in_memory = set[int]().union(*others), itertools.count(arm_sme.FIRST_SPILLED_ID)
        choices = itertools.chain(range(arm_sme.tile_count(self.type)), in_memory)
        self.tile_id = next(number for number in choices if not self.parts(number) & taken)


class _Webs:
    """The interference graph of a region's tile values."""

    def __init__(self, region: ir.Region) -> None:
        self.region, self.frequencies = region, _frequencies(region)
        self.of = {value: _Web(value, n) for n, value in enumerate(self._definitions())}
        live_out = _live_out(region)
        for block in region.blocks:
            self._note_conflicts(block, live_out[block])

    def _definitions(self) -> Iterator[ir.Value]:
        for block in self.region.blocks:
            yield from tiles_among(block.arguments)
            yield from tiles_among(value for op in block.ops for value in op.results)

    def _conflict(self, value: ir.Value, others: Iterable[ir.Value]) -> None:
        for other in others:
            if other is not value:
                self.of[value].neighbours.add(self.of[other])
                self.of[other].neighbours.add(self.of[value])

    def _note_conflicts(self, block: ir.Block, live: set[ir.Value]) -> None:
        for op in reversed(block.ops):
            for result in tiles_among(op.results):
                live.discard(result)
                equal = op.operands if isinstance(op, arm_sme.CopyTile) else ()
                self._conflict(result, live.difference(equal))
            live.update(tiles_among(op.operands))
            if isinstance(op, arm_sme.TileOp) and not isinstance(op, arm_sme.CopyTile):
                self.of[op.tile_value].weight += self.frequencies[block]
        arguments = tiles_among(block.arguments)
        for argument in arguments:
            self._conflict(argument, live.union(arguments))

    def merge(self, first: ir.Value, second: ir.Value) -> None:
        small, large = sorted((self.of[first], self.of[second]), key=lambda web: len(web.values))
        if small is large:
            return
        for neighbour in small.neighbours:
            neighbour.neighbours.discard(small)
            neighbour.neighbours.add(large)
        large.neighbours |= small.neighbours
        large.values += small.values
        large.weight, large.number = large.weight + small.weight, min(large.number, small.number)
        self.of.update(dict.fromkeys(small.values, large))

    def coalesce(self) -> None:
        copies = []
        for op in self.region.walk():
            if isinstance(op, arm_sme.CopyTile):
                copies.append(op)
            elif isinstance(op, Branch):
                for flow in map(op.flow, range(len(op.successors))):
                    for pair in zip(*map(tiles_among, (flow.sources, flow.targets)), strict=True):
                        self.merge(*pair)
            elif len(tied := tiles_among((*op.operands, *op.results))) == 2:
                self.merge(*tied)
        for copy in sorted(copies, key=lambda op: -self.frequencies[op.block]):
            if self.of[copy.tile] not in self.of[copy.result].neighbours:
                self.merge(copy.tile, copy.result)


def _dump(function: func.Func, webs: Iterable[_Web]) -> None:
    print(f"tiles of @{function.sym_name}:", file=sys.stderr)
    for web in sorted(webs, key=lambda web: web.number):
        ops = [op for value in web.values for op in (value.op, *value.users) if op]
        places = dict.fromkeys(describe_location(op.loc) for op in ops)
        print(f"  {web.tile_id}: {web.type} at {', '.join(sorted(places))}", file=sys.stderr)


def allocate_tiles(function: func.Func, *, dump: bool = False) -> dict[ir.Value, int]:
    """Set `tile_id` on each tile op, and return the ID of each tile value.

    The function's structured control flow must already be lowered to branches.
    """
    insert_copies(function)
    webs = _Webs(function.body)
    webs.coalesce()
    # On equal weight, prefer to spill the older web, which waits longer for its next use.
    order = sorted(set(webs.of.values()), key=lambda web: (-web.weight, -web.number))
    for web in order:
        web.colour()
    if dump:
        _dump(function, order)
    numbers = {value: web.tile_id or 0 for value, web in webs.of.items()}
    spilled = []
    for op in function.collect(arm_sme.TileOp):
        number = numbers[op.tile_value]
        if isinstance(op, arm_sme.CopyTile) and numbers[op.tile] == number:
            replace(op, op.tile)
            continue
        ir.set_attr(op, arm_sme.TILE_ID, ir.IntegerAttr(number, ir.I32))
        spilled += [op.loc] * (number >= arm_sme.FIRST_SPILLED_ID)
    for loc in {describe_location(loc): loc for loc in spilled}.values():
        warning(_SPILL_WARNING, loc)
    return numbers
