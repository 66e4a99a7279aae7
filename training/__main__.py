"""Train, average the runs, and write the change into core."""

import argparse
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from toolrank._encoders import tuning
from toolrank._encoders.onnx import DEFAULT_MODEL, MODEL_FILES, OnnxEncoder
from training.data import Corpus
from training.export import trained_file
from training.model import base_weights
from training.run import train

RUNS = 2


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of tool definitions and public requests")
    parser.add_argument("work", type=Path, help="where finished runs are kept, so that a restart skips them")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)

    hub = OnnxEncoder(DEFAULT_MODEL)
    tokenizer = Tokenizer.from_file(str(hub._file("tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    corpus, base, runs = Corpus(arguments.data), base_weights(), []
    for seed in range(RUNS):
        if not (path := arguments.work / f"run-{seed}.safetensors").exists():
            save_file(train(base, corpus, tokenizer, seed), path)
        runs.append(load_file(path))

    average = {name: torch.stack([run[name] for run in runs]).mean(0) for name in base}
    original = hub._file(*MODEL_FILES).read_bytes()
    tuning.CHANGE.write_bytes(tuning.difference(original, trained_file(original, average)))
    print(f"Wrote {tuning.CHANGE.stat().st_size / 1e6:.1f} MB to {tuning.CHANGE}")


if __name__ == "__main__":
    main()
