"""Turning one cell into the value that its column needs. Each raises with the cause alone."""

import ast
import math
import re
from typing import Any

from nlplab.data.catalogue import NLI_LABELS

NO_CONSENSUS = -1
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_LABELS = {str(key): i for i, name in enumerate(NLI_LABELS) for key in (i, name)}
_LABELS |= {"-": NO_CONSENSUS, "-1": NO_CONSENSUS}


def optional_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        (value or "").encode()  # Half of a surrogate pair is no text.
        return value or ""
    if type(value) in (int, float) and math.isfinite(value):
        return str(value).removesuffix(".0")  # A spreadsheet keeps every number as a float.
    raise ValueError(f"{value!r:.60} is not text. In a spreadsheet, format the column as text")


def text(value: Any) -> str:
    if not (found := optional_text(value)).strip():
        raise ValueError("the cell is empty")
    return found


def identifier(value: Any) -> str:
    return text(value).strip()


def shows_decimal_comma(value: Any) -> bool:
    return isinstance(value, str) and "," in value and not _THOUSANDS.fullmatch(value.strip())


def number(value: Any, decimal_comma: bool = False) -> float:
    written = value.strip().replace("−", "-") if isinstance(value, str) else str(value)
    if value is None or not written:
        raise ValueError("the cell is empty")
    if _THOUSANDS.fullmatch(written) and not decimal_comma:
        raise ValueError(f"the comma in {written} could mark decimals or thousands. Use a point")
    if not _NUMBER.fullmatch(written) or math.isinf(found := float(written.replace(",", "."))):
        raise ValueError(f"{written!r:.60} is not a number")
    return found


def grade(value: Any, decimal_comma: bool = False) -> int:
    if not (found := number(value, decimal_comma)).is_integer():
        raise ValueError(f"{value!r} is not a whole number")
    return int(found)


def nli_label(value: Any) -> int:
    if (written := identifier(value).lower().removesuffix(".0")) not in _LABELS:
        raise ValueError(f"{value!r:.60} is none of {', '.join(NLI_LABELS)}, nor 0, 1 or 2")
    return _LABELS[written]


def answers(value: Any) -> list[str]:
    """One answer or a list, also in SQuAD's two layouts, or as a table writes a list."""
    if isinstance(value, str) and re.fullmatch(r"""\[\s*["'].*["']\s*\]""", value, re.S):
        try:
            if re.search(r"""["']\s+["']""", value):  # NumPy omits commas; Python would join them.
                raise SyntaxError
            value = ast.literal_eval(value)
        except (SyntaxError, ValueError):
            raise ValueError(f"{value!r:.60} is not a list with commas between its items") from None
    value = value.get("text") if isinstance(value, dict) else value
    listed = value if isinstance(value, list) else [value]
    return [text(item.get("text") if isinstance(item, dict) else item) for item in listed]


def text_or_messages(value: Any) -> str | list[dict[str, str]]:
    if not isinstance(value, list):
        return text(value)
    if not value or not all(isinstance(m, dict) and {"role", "content"} <= set(m) for m in value):
        raise ValueError("a list must hold chat messages, each with a role and a content")
    return [{"role": text(m["role"]), "content": optional_text(m["content"])} for m in value]


def preference(row: dict[str, Any]) -> dict[str, Any]:
    """The prompt and two replies, where the replies may be whole conversations."""
    prompt, sides = row.get("prompt"), [row["chosen"], row["rejected"]]
    if all(isinstance(side, list) for side in sides):
        (*before, chosen), (*also_before, rejected) = sides
        if before != also_before or {chosen["role"], rejected["role"]} != {"assistant"}:
            raise ValueError("chosen and rejected must differ only in the assistant's last message")
        continues = isinstance(prompt, list) and before[: len(prompt)] != prompt
        prompt = prompt + before if continues else before or prompt
        sides = [chosen["content"], rejected["content"]]
    elif any(isinstance(side, list) for side in sides):
        raise ValueError("one of chosen and rejected is text, and the other is messages")
    elif prompt is None and (turn := "\n\nAssistant:") in sides[0]:
        prompt = sides[0].rpartition(turn)[0] + turn
        if not sides[1].startswith(prompt):
            raise ValueError("chosen and rejected must differ only in the assistant's last turn")
        sides = [side[len(prompt) :].strip() for side in sides]
    if not prompt:
        raise ValueError("there is no prompt. Name its column with columns={'prompt': ...}")
    return {"prompt": prompt} | row | {"prompt": prompt, "chosen": sides[0], "rejected": sides[1]}
