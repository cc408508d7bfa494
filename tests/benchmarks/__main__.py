"""`python -m tests.benchmarks [name ...]`. Run it on an otherwise idle machine."""

import importlib
import sys

import torch

from nlplab import runtime

BENCHMARKS = ["encode", "simcse", "alignment", "retrieval", "position", "files"]

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"Unknown benchmark {unknown.pop()}. Choose from: {', '.join(BENCHMARKS)}.")
# Planning for each new shape makes cuDNN's attention slow, so the peers go without it too.
torch.backends.cuda.enable_cudnn_sdp(False)
print(runtime.describe())
for name in sys.argv[1:] or BENCHMARKS:
    importlib.import_module(f"tests.benchmarks.{name}").main()
