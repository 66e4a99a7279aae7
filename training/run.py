"""One training run: a pass over the requests, which trains low-rank adapters and the word vectors."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from toolrank._ranking.text import summary
from training.data import Batch, Corpus
from training.model import WORDS, Weights, encode

RANK = 32
ADAPTER_RATE = 1e-3
BIAS_RATE = 2e-4
WORD_RATE = 8e-4
WARM_UP_STEPS = 20
# Batches of each public set in a run, beside one for each of our workspaces.
PUBLIC = {
    "traject": 36,
    "nestools": 20,
    "clinc150": 24,
    "toollinkos": 14,
    "jentic": 14,
    "acebench": 11,
    "apibank": 10,
    "toolalpaca": 7,
    "azure_mcp": 4,
}
REQUEST_TOKENS = 80
# Most tools are cut short, which is quicker. A few are not, so that long ones are still read well.
TOOL_TOKENS = (32, 32, 32, 32, 40, 80)
WITHOUT_SOURCES = 0.2

SCALE = 20
FOCUS = 0.4
SHARPNESS = 10
TOOL_TO_REQUEST = 0.5


def train(start: Weights, corpus: Corpus, tokenizer: Tokenizer, seed: int) -> Weights:
    chance = random.Random(seed)
    torch.manual_seed(seed)
    batches = corpus.workspaces()
    batches += [batch for name, count in PUBLIC.items() for batch in corpus.public(name, count, chance)]
    chance.shuffle(batches)

    weights = {name: weight.clone() for name, weight in start.items()}
    biases = [weight.requires_grad_() for weight in weights.values() if weight.ndim == 1]
    matrices = [name for name in weights if name.startswith("encoder") and weights[name].ndim == 2]
    for name in matrices:
        outputs, inputs = weights[name].shape
        weights[f"{name}.down"] = (torch.randn(RANK, inputs) / inputs**0.5).requires_grad_()
        weights[f"{name}.up"] = torch.zeros(outputs, RANK, requires_grad=True)
    adapters = [weights[f"{name}.{half}"] for name in matrices for half in ("down", "up")]
    groups = [{"params": adapters, "lr": ADAPTER_RATE}, {"params": biases, "lr": BIAS_RATE}]
    optimisers = [
        torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True),
        torch.optim.SparseAdam([weights[WORDS].requires_grad_()], lr=WORD_RATE, betas=(0.9, 0.98)),
    ]

    def pace(step: int) -> float:
        return min((step + 1) / WARM_UP_STEPS, 1, (1 - step / len(batches)) / 0.7)

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimiser, pace) for optimiser in optimisers]

    for batch in tqdm(batches, f"Run {seed}", mininterval=30):
        tokens = encode(weights, _texts(batch, corpus, tokenizer, chance))
        right = torch.tensor([[key in request.tools for key in batch.tools] for request in batch.requests])
        _loss(_scores(tokens[: len(right)], tokens[len(right) :]), right).backward()
        torch.nn.utils.clip_grad_norm_([*adapters, *biases], 1)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()

    for name in matrices:
        weights[name] = weights[name] + weights.pop(f"{name}.up") @ weights.pop(f"{name}.down")
    return {name: weight.detach() for name, weight in weights.items()}


def _texts(batch: Batch, corpus: Corpus, tokenizer: Tokenizer, chance: random.Random) -> list[list[int]]:
    """The requests' tokens, then the tools'. Each tool is encoded once, for all the requests."""

    def tokens(text: str, most: int) -> list[int]:
        *ids, closing = tokenizer.encode(text).ids
        return [*ids[: most - 1], closing]

    tools = [corpus.tools[key] for key in batch.tools]
    if chance.random() < WITHOUT_SOURCES:
        tools = [replace(tool, source="") for tool in tools]
    return [tokens(request.text, REQUEST_TOKENS) for request in batch.requests] + [
        tokens(summary(tool), chance.choice(TOOL_TOKENS)) for tool in tools
    ]


def _scores(requests: Sequence[Tensor], tools: Sequence[Tensor]) -> Tensor:
    """The cosine, and the cosine with the request pooled again towards the tool, which trains its words."""
    whole, targets = (
        functional.normalize(torch.stack([tokens.mean(0) for tokens in texts])) for texts in (requests, tools)
    )
    words = torch.nn.utils.rnn.pad_sequence([tokens[1:-1] for tokens in requests], batch_first=True)
    affinity = SHARPNESS * functional.normalize(words, dim=2) @ targets.T
    attention = affinity.masked_fill(~words.any(2, keepdim=True), -1e4).softmax(1)
    focused = (functional.normalize(attention.transpose(1, 2) @ words, dim=2) * targets).sum(2)
    return SCALE * ((1 - FOCUS) * whole @ targets.T + FOCUS * focused)


def _loss(scores: Tensor, right: Tensor) -> Tensor:
    """Each right pair competes with the request's wrong tools, and with the tool's wrong requests."""
    wrong = scores.masked_fill(right, -1e4)
    by_request, by_tool = (functional.softplus(wrong.logsumexp(side, True) - scores) for side in (1, 0))
    shares = right / right.sum(1, keepdim=True).clamp(min=1).sqrt()
    return ((by_request + TOOL_TO_REQUEST * by_tool) * shares).sum(1).mean()
