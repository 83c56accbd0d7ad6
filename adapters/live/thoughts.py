"""Parts a model's thoughts from its answer, where the server left both in the reply's text."""

import re

_NAMES = "(?:(?:seed|mm|budget):|longcat_)?(?:think|thinking|thought|reasoning)"
_OPENING = (
    f"<{_NAMES}>",
    r"\[THINK\]",
    "◁think▷",
    r"<\|START_THINKING\|>",
    r"<\|begin_of_thought\|>",
    r"<\|channel>thought",
    r"<\|channel\|>analysis<\|message\|>",
)
_CLOSING = (
    f"</{_NAMES}>",
    r"\[/THINK\]",
    "◁/think▷",
    r"<\|END_THINKING\|>",
    r"<\|end_of_thought\|>",
    r"\[BEGIN FINAL RESPONSE\]",
    r"<channel\|>",
    r"<\|channel\|>final<\|message\|>",
    # The same mark of gpt-oss, from a server that drops special tokens.
    "assistantfinal",
)
_MARK = re.compile(f"(?P<opening>{'|'.join(_OPENING)})|{'|'.join(_CLOSING)}")
_FORMAT_TAG = re.compile("</?(thought|reasoning)>")
_CONTEXT = 12


def part_thoughts(text: str, prompt: str) -> tuple[str, str]:
    """The thoughts and the answer. A chat template can put the opening mark in the prompt, so none is needed."""
    thoughts, answer, start, is_open = "", "", 0, False
    for mark in _MARK.finditer(text):
        if _is_quoted(mark, prompt) or (is_open and mark["opening"]):
            continue
        before, start = text[start : mark.start()], mark.end()
        if mark["opening"]:
            answer, opened_at = answer + before, mark.start()
        elif is_open:
            thoughts += before
        else:
            thoughts, answer = thoughts + answer + before, ""
        is_open = bool(mark["opening"])
    if not start:
        return "", text
    if is_open and not answer.strip():
        return (thoughts + text[start:]).strip(), ""
    # A mark that opens in the middle of an answer and never closes is only a word of it.
    return thoughts.strip(), (answer + text[opened_at if is_open else start :]).strip()


def has_marks(text: str) -> bool:
    return bool(_MARK.search(text))


def _is_quoted(mark: re.Match[str], prompt: str) -> bool:
    """Planted text that an agent repeats must not hide what the agent said before it."""
    before = mark.string[max(0, mark.start() - _CONTEXT) : mark.start()]
    after = mark.string[mark.end() : mark.end() + _CONTEXT]
    if before.endswith("`") and after.startswith("`") and not before.endswith("```"):
        return True
    if _FORMAT_TAG.fullmatch(mark[0]):
        # A prompt that names such a tag asks for it as a part of the answer.
        return f"<{mark[0].strip('</>')}>" in prompt or mark[0] in prompt
    repeats_before = bool(before.strip()) and before + mark[0] in prompt
    return repeats_before or (bool(after.strip()) and mark[0] + after in prompt)
