"""`Encoder.encode` against sentence-transformers, on STS sentences."""

from functools import partial

import torch
from sentence_transformers import SentenceTransformer

from nlplab import data, runtime
from nlplab.models import Encoder
from nlplab.similarity import STS_SETS
from tests.benchmarks.timing import compare, seconds

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"


def both_sides(*names):
    rows = [row for name in names for row in data.load(name, "test")]
    return [row[side] for row in rows for side in ("sentence1", "sentence2")]


def fastest_batch(model, texts):
    sizes = (16, 32, 64, 128) if runtime.device().type == "cpu" else (128, 256, 512, 1024)
    return min(sizes, key=lambda size: seconds(partial(model.encode, texts, batch_size=size)))


def tuned(name, texts):
    """The peer at our precision, with the batch size that is fastest on some of the texts."""
    model = SentenceTransformer(name, device=str(runtime.device())).to(runtime.precision())
    best = fastest_batch(model, texts)
    return f"tuned (batch {best})", partial(model.encode, batch_size=best)


def main():
    stsb, seven = both_sides("stsb"), both_sides(*STS_SETS)
    cases = {
        MINILM: [("8 sentences", stsb[::350], 21), ("STS-B", stsb, 3), ("seven sets", seven, 1)],
        BERT: [("a fifth of STS-B", stsb[::5], 3)],
    }
    if runtime.device().type == "cuda":
        wiki = data.load("wiki", "train")["text"][:]
        cases[BERT] += [("seven sets", seven, 3), ("wiki", wiki, 3)]
    for name, inputs in cases.items():
        ours, default = Encoder(name), SentenceTransformer(name, device=str(runtime.device()))
        theirs = default.encode(stsb[:32], convert_to_tensor=True).cpu()
        assert torch.cosine_similarity(ours.encode(stsb[:32]), theirs).min() > 0.999
        label, best = tuned(name, inputs[min(1, len(inputs) - 1)][1])
        for title, texts, rounds in inputs:
            compare(
                f"{name}, {title}: {len(texts):,} texts, {len(set(texts)):,} distinct",
                partial(ours.encode, texts),
                {"defaults": partial(default.encode, texts), label: partial(best, texts)},
                rounds,
            )
