"""Embeds a batch of sentences with all-MiniLM-L6-v2 on a Dask cluster.

It needs `pip install torch transformers distributed`, and downloads 90 MB on its first run.
"""

import os
from collections.abc import Callable
from typing import Any

import torch
from distributed import Client

import lamina

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [f"Train {n} leaves from platform {n % 12}." for n in range(256)]
ROWS_PER_TASK = 16


def embed_rows(forward: Callable[..., Any], ids: torch.Tensor, mask: torch.Tensor) -> Any:
    """Also return which copy of the model did the work."""
    return forward(ids, mask).pooler_output, (os.getpid(), id(forward))


def main() -> None:
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(NAME).eval()
    batch = AutoTokenizer.from_pretrained(NAME)(SENTENCES, padding=True, return_tensors="pt")
    ids, mask = batch.input_ids, batch.attention_mask
    rows = {0: torch.export.Dim.DYNAMIC}
    exported = torch.export.export(model, (ids, mask), dynamic_shapes=(rows, rows))
    # Dask gives each core a task, so a call needs no threads of its own.
    forward = lamina.compile(exported, threads=1).forward

    # For a real cluster, give Client the scheduler's address instead.
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        # Each worker gets the code and the weights once. Tasks then carry only a reference.
        (shared,) = client.scatter([forward], broadcast=True, hash=False)
        parts = zip(ids.split(ROWS_PER_TASK), mask.split(ROWS_PER_TASK), strict=True)
        tasks = [client.submit(embed_rows, shared, x.clone(), y.clone()) for x, y in parts]
        embeddings, copies = zip(*client.gather(tasks), strict=True)

    with torch.no_grad():
        expected = model(ids, mask).pooler_output
    print("matches PyTorch:", torch.allclose(torch.cat(embeddings), expected, atol=1e-4))
    print("one copy of the model for each worker:", len({*copies}) == len(dict(copies)))


if __name__ == "__main__":
    main()
