"""Timing `fit` against a `transformers` trainer. Each round, both make one pass over new rows."""

import gc
import statistics

import torch
import transformers

from nlplab import runtime
from nlplab.training import fit
from tests.benchmarks.timing import now, report

ROUNDS = 3
ON_GPU = runtime.device().type == "cuda"


def peer_settings(folder):
    return {
        "output_dir": folder,
        "num_train_epochs": 1,
        "learning_rate": 1e-6,
        "bf16": runtime.precision() == torch.bfloat16,
        "fp16": runtime.precision() == torch.float16,
        "use_cpu": runtime.device().type == "cpu",
        "gradient_checkpointing": False,
        "save_strategy": "no",
        "logging_strategy": "no",
        "disable_tqdm": True,
        "report_to": "none",
    }


class Stopwatch(transformers.TrainerCallback):
    """The time when training starts, and when each step ends."""

    def __init__(self):
        self.marks = []

    def mark(self, *_, **__):
        self.marks.append(now())

    on_train_begin = on_step_end = mark


def time_peer(trainer):
    watch = Stopwatch()
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.add_callback(watch)
    trainer.train()
    return watch.marks


def time_ours(objective, rows, per_step):
    watch, batches = Stopwatch(), objective.batches
    objective.batches = lambda drawn: watch.mark() or batches(drawn)
    fit(objective, rows, len(rows) // per_step, per_step, lr=1e-6, progress=False)
    watch.mark()
    return watch.marks


def race(title, objective, trainer, rows, per_step, steps):
    """`objective()` and `trainer(rows)` build the two sides, afresh in each round."""
    sides = {
        "nlplab": lambda part: time_ours(objective(), part, per_step),
        "peer": lambda part: time_peer(trainer(part)),
    }
    runs, peaks = {name: [] for name in sides}, dict.fromkeys(sides, 0)
    for n in range(ROUNDS):
        part = rows[n * steps * per_step :][: steps * per_step]
        for name, side in sides.items():
            gc.collect()
            if ON_GPU:
                torch.cuda.empty_cache()
                torch.cuda.reset_peak_memory_stats()
            runs[name].append(side(part))
            assert len(runs[name][-1]) == steps + 1
            if ON_GPU:
                peaks[name] = max(peaks[name], torch.cuda.max_memory_reserved())

    def seconds_a_step(first):
        return {
            name: [(marks[-1] - marks[first]) / (steps - first) for marks in rounds]
            for name, rounds in runs.items()
        }

    whole = seconds_a_step(0)
    report(f"{title}: a step, over all {steps}", whole)
    if ON_GPU:
        late = seconds_a_step(steps // 2)
        report(f"{title}: a step, over the second half", late)
        for name in sides:
            extra = statistics.median(a - b for a, b in zip(whole[name], late[name], strict=True))
            print(f"  {name}: start-up {steps * extra:.2f} s, peak {peaks[name] / 1e9:.1f} GB")
