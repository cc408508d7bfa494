"""Turning a prompt into the text that a model reads."""

import re
from typing import Any

from nlplab.models.completions import Prompt


def render(tokenizer: Any, prompt: Prompt, chat: bool, name: str = "The prompt") -> str:
    if isinstance(prompt, str):
        if not chat:
            return prompt
        prompt = [{"role": "user", "content": prompt}]
    if not isinstance(prompt, list) or not all(
        isinstance(message, dict) and {"role", "content"} <= set(message) for message in prompt
    ):
        raise TypeError(
            f"{name} is {prompt!r:.60}: neither a string nor a list of messages "
            "with a role and a content."
        )
    if chat:
        safe = [
            {k: as_plain_text(tokenizer, v) if isinstance(v, str) else v for k, v in m.items()}
            for m in prompt
        ]
        return tokenizer.apply_chat_template(safe, tokenize=False, add_generation_prompt=True)
    turns = [f"{message['role'].capitalize()}: {message['content']}" for message in prompt]
    return "\n\n".join([*turns, "Assistant:"])


def as_plain_text(tokenizer: Any, text: str) -> str:
    """The text with a space inside each spelling of a special token, so that it stays text."""
    special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
    for token in special:
        if token in text:
            text = re.sub(f"{re.escape(token[0])}(?={re.escape(token[1:])})", r"\g<0> ", text)
    return text
