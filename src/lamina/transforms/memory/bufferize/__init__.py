"""One-shot bufferization.

`models` say what each op does with its tensors, as `roles`. From those, `demand` works backwards
to what is read later, and the `planner` works forwards, giving each tensor a place and deciding on
copies. The `editor` then carries out the plan. Callees go first and leave a `summary`.
"""
