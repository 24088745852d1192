"""From tensors to buffers, and freeing and reusing buffers."""
