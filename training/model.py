"""MiniLM in a few lines of torch, over texts packed into rows so that no time goes on padding."""

from collections.abc import Sequence

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

BASE = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
LAYERS, HEADS, WIDTH = 6, 12, 384
ROW_TOKENS = 96
WORDS = "embeddings.word_embeddings.weight"

Weights = dict[str, Tensor]


def base_weights() -> Weights:
    weights = load_file(hf_hub_download(BASE, "model.safetensors", revision=REVISION))
    return {
        name: weight.clone()
        for name, weight in weights.items()
        if weight.is_floating_point() and not name.startswith("pooler")
    }


def pack(texts: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor, Tensor]:
    """Rows of token ids, their positions, and the text that each belongs to (-1 for padding)."""
    rows: list[list[tuple[int, int, int]]] = []
    for owner in sorted(range(len(texts)), key=lambda number: -len(texts[number])):
        row = next((row for row in rows if len(row) + len(texts[owner]) <= ROW_TOKENS), None)
        if row is None:
            rows.append(row := [])
        row += [(token, position, owner) for position, token in enumerate(texts[owner])]
    packed = torch.tensor([row + [(0, 0, -1)] * (ROW_TOKENS - len(row)) for row in rows])
    return packed[..., 0], packed[..., 1], packed[..., 2]


def _linear(weights: Weights, name: str, inputs: Tensor) -> Tensor:
    """The frozen matrix, and beside it the adapter that is being trained."""
    outputs = functional.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])
    narrow = functional.linear(inputs, weights[f"{name}.weight.down"])
    return outputs + functional.linear(narrow, weights[f"{name}.weight.up"])


def _norm(weights: Weights, name: str, inputs: Tensor) -> Tensor:
    scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
    return functional.layer_norm(inputs, [WIDTH], scale, shift, 1e-12)


def encode(weights: Weights, texts: Sequence[Sequence[int]]) -> list[Tensor]:
    """Each text's token vectors."""
    ids, positions, owners = pack(texts)
    same_text = (owners[:, :, None] == owners[:, None, :])[:, None]
    hidden = (
        functional.embedding(ids, weights[WORDS], sparse=True)
        + functional.embedding(positions, weights["embeddings.position_embeddings.weight"])
        + weights["embeddings.token_type_embeddings.weight"][0]
    )
    hidden = _norm(weights, "embeddings", hidden)
    for number in range(LAYERS):
        hidden = _layer(weights, f"encoder.layer.{number}", hidden, same_text)
    in_order = hidden.flatten(0, 1)[owners.flatten().argsort(stable=True)]
    return list(in_order.split([int((owners < 0).sum()), *map(len, texts)])[1:])


def _layer(weights: Weights, name: str, hidden: Tensor, mask: Tensor) -> Tensor:
    query, key, value = (
        _linear(weights, f"{name}.attention.self.{part}", hidden).unflatten(2, (HEADS, -1)).transpose(1, 2)
        for part in ("query", "key", "value")
    )
    attended = functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
    hidden = hidden + _linear(weights, f"{name}.attention.output.dense", attended)
    hidden = _norm(weights, f"{name}.attention.output", hidden)
    wide = functional.gelu(_linear(weights, f"{name}.intermediate.dense", hidden))
    return _norm(weights, f"{name}.output", hidden + _linear(weights, f"{name}.output.dense", wide))
