"""Embeds sentences with all-MiniLM-L6-v2, and finds the one that is closest to a question.

It needs `pip install torch transformers`, and downloads 90 MB on its first run.
"""

import torch
from transformers import AutoModel, AutoTokenizer

import lamina

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "The cat sleeps on the sofa.",
    "Interest rates rose again this quarter.",
    "A compiler turns programs into machine code.",
]


class Embedder(torch.nn.Module):
    """The mean of a sentence's tokens, as a unit vector."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(NAME).eval()

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        tokens = self.encoder(ids, mask).last_hidden_state
        return torch.nn.functional.normalize((tokens * mask[..., None]).sum(1))


tokenizer = AutoTokenizer.from_pretrained(NAME)


def tokenize(sentences: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
    batch = tokenizer(sentences, padding=True, truncation=True, return_tensors="pt")
    return batch.input_ids, batch.attention_mask


# One program serves any number of sentences, of any length.
sizes = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
exported = torch.export.export(Embedder(), tokenize(SENTENCES), dynamic_shapes=(sizes, sizes))
embed = lamina.compile(exported).forward

scores = embed(*tokenize(SENTENCES)) @ embed(*tokenize(["What does LLVM do?"]))[0]
print(SENTENCES[scores.argmax()])
