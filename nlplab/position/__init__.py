"""Positional bias: measuring it, isolating its causes, and lessening it."""

from nlplab.position.attention import attention_maps, rollout, uniform_attention
from nlplab.position.questions import Context, Question, key_value_questions, passage_questions
from nlplab.position.remedies import (
    Calibrated,
    ParallelWindows,
    best_at_the_ends,
    redistribute,
    window_layout,
)
from nlplab.position.rotary import rope, rope_bound, rope_frequencies
from nlplab.position.sweeps import Results, ask, curve, ends_minus_middle, sweep
from nlplab.position.tiny import TinyLookup

__all__ = [
    "Calibrated",
    "Context",
    "ParallelWindows",
    "Question",
    "Results",
    "TinyLookup",
    "ask",
    "attention_maps",
    "best_at_the_ends",
    "curve",
    "ends_minus_middle",
    "key_value_questions",
    "passage_questions",
    "redistribute",
    "rollout",
    "rope",
    "rope_bound",
    "rope_frequencies",
    "sweep",
    "uniform_attention",
    "window_layout",
]
