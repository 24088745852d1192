"""Saves all-MiniLM-L6-v2 as embedder.pt2, for `lamina build`. See embed.c.

It needs `pip install torch transformers`, and downloads 90 MB on its first run.
"""

import torch
from transformers import AutoModel


class Embedder(torch.nn.Module):
    """The mean of a sentence's tokens, as a unit vector."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").eval()

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(self.encoder(ids).last_hidden_state.mean(1))


ids = torch.tensor([[101, 7592, 2088, 102]])  # "hello world"
length = torch.export.Dim("length", max=512)
exported = torch.export.export(model := Embedder(), (ids,), dynamic_shapes=({1: length},))
torch.export.save(exported, "embedder.pt2")
print(*(f"{x:.4f}" for x in model(ids)[0, :4].tolist()))
