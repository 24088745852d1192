"""Continues a prompt with a language model, whose `forward` is compiled by Lamina.

It needs `pip install torch transformers`, and downloads the model on its first run.
"""

import argparse

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("prompt", nargs="?", default="The three largest planets are")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--tokens", type=int, default=40)
options = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(options.model)
model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
model.forward = torch.compile(model.forward, backend="lamina")

# With a static cache, all steps after the prompt have the same sizes, and so one program.
model.generate(
    **tokenizer(options.prompt, return_tensors="pt"),
    max_new_tokens=options.tokens,
    do_sample=False,
    cache_implementation="static",
    streamer=TextStreamer(tokenizer, skip_special_tokens=True),
)
