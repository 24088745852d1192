"""The one staged pipeline, its options, and the cache of its results."""
