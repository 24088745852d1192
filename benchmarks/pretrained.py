"""Pretrained models from Hugging Face, each with inputs of a typical size."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForImageClassification

Inputs = dict[str, Any]


def _text(tokens: int) -> Inputs:
    return {"input_ids": torch.randint(1000, (1, tokens))}


def _prompt() -> Inputs:
    return _text(64) | {"use_cache": False}


def _image() -> Inputs:
    return {"pixel_values": torch.randn(1, 3, 224, 224)}


#: The class that loads each, its name on the hub, and its inputs.
MODELS: dict[str, tuple[Any, str, Callable[[], Inputs]]] = {
    "minilm": (AutoModel, "sentence-transformers/all-MiniLM-L6-v2", lambda: _text(128)),
    "distilgpt2": (AutoModelForCausalLM, "distilbert/distilgpt2", _prompt),
    "smollm2": (AutoModelForCausalLM, "HuggingFaceTB/SmolLM2-135M-Instruct", _prompt),
    "resnet50": (AutoModelForImageClassification, "microsoft/resnet-50", _image),
    "vit": (AutoModelForImageClassification, "google/vit-base-patch16-224", _image),
    "whisper": (
        AutoModel,
        "openai/whisper-tiny",
        lambda: {"input_features": torch.randn(1, 80, 3000)},
    ),
}
SCORED = [*MODELS]
MODELS |= {
    "dinov2": (AutoModel, "facebook/dinov2-small", _image),
    "wav2vec2": (
        AutoModel,
        "facebook/wav2vec2-base-960h",
        lambda: {"input_values": torch.randn(1, 32_000)},
    ),
    "t5": (AutoModel, "google-t5/t5-small", lambda: _text(128)),
}


def load(name: str) -> tuple[torch.nn.Module, Inputs]:
    """In f32. Of a model with an encoder and a decoder, the encoder."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    loader, repository, inputs = MODELS[name]
    model = loader.from_pretrained(repository, dtype=torch.float32).eval()
    return model.get_encoder() if model.config.is_encoder_decoder else model, inputs()


def error(got: Any, want: Any) -> float:
    """The largest difference, as a share of the largest value of its tensor."""
    pairs = zip(*map(torch.utils._pytree.tree_leaves, (got, want)), strict=True)
    return max(float((x - y).abs().max() / y.abs().max()) for x, y in pairs)
