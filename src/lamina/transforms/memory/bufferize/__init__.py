"""One-shot bufferization.

`models` describes what each op does with its tensors, as a list of `roles`. From those, `demand`
works backwards to find what is read later. The `planner` then works forwards: it assigns each
tensor a place (a buffer, or a view of one) and decides which operands must be copied. Finally, the
`editor` rewrites the IR by that plan. Callees are bufferized before their callers, which see only a
`summary` of each.
"""
