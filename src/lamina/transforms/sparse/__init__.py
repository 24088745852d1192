"""The sparsifier: sparse tensors become plain arrays, and ops on them loops over their entries."""
