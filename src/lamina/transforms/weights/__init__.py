"""Large constants: keeping them out of the IR, and computing what depends only on them."""
