"""Data that spells a special token, such as `<|im_end|>`, which a server would read as that token.

The server is asked once about each tag that could be one. A special one gets a `BREAK` inside, which gives its request
a key of its own. With vLLM's /tokenize, the tokens of the break are then taken out again, which leaves the tag as text.
No other protocol can send it as text, so there the request is refused.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from priorscope.backends.requests import AS_TEXT, TURN, Request
from priorscope.common.errors import PriorscopeError, quoted

BREAK = "\ufdd2"  # a noncharacter
BARS = "|\N{FULLWIDTH VERTICAL LINE}"
# Gemma has a token for each of the HTML tags, and Qwen for the others. They are not special, and stay tokens locally.
ORDINARY = (
    "a|b|i|u|em|strong|sub|sup|code|span|div|img|ul|li|blockquote|html|body|footer|iframe|table|caption|thead|tbody|"
    "tfoot|tr|th|td|think|tool_call|tool_response"
)
# <|im_end|> and Gemma 4's <|turn>; </s> and <start_of_turn>; [INST] and [gMASK].
SHAPES = (
    rf"<(?=[^<>\s]*[{BARS}])[{BARS}]?[A-Za-z][\w▁:/-]*[{BARS}]?>",
    rf"<(?!/?(?:{ORDINARY})>)/?[A-Za-z][A-Za-z_:]*>",
    r"\[/?[gs]?[A-Z][A-Z_]{2,}\]",
)
TAG = re.compile(f"({AS_TEXT}?)({'|'.join(SHAPES)})")
BROKEN = re.compile(rf"[<\[][^<\[\s]+{BREAK}[^>\]\s]*[>\]]")
REPEATS = 8
AROUND = 40  # the characters on each side of a tag that an error shows


def tags_in_data(requests: Iterable[Request]) -> set[str]:
    """Return the tags that could be special tokens, except where a template has them."""
    parts = {(text, each.markup) for each in requests for text in (each.prefix, each.query, *each.continuations)}
    return {tag for text, markup in parts for mark, tag in TAG.findall(text) if mark or tag not in markup}


def is_unmistakable(tag: str) -> bool:
    """Whether nothing but special tokens is spelt like it."""
    return not set(tag).isdisjoint(BARS)


def is_one_token(tag: str, count_tokens: Callable[[str], int]) -> bool:
    """Whether each repeat of a tag adds one token to a prompt. If the server counts none, the tag's look decides."""
    added = count_tokens(f"a{tag * (1 + REPEATS)}a") - count_tokens(f"a{tag}a")
    return added == REPEATS if added else is_unmistakable(tag)


def with_breaks(request: Request, is_special: Callable[[str], bool]) -> Request:
    """Return the request with a `BREAK` in each special token that its data spells."""

    def broken(match: re.Match[str]) -> str:
        mark, tag = match.groups()
        if (mark or tag not in request.markup) and is_special(tag):
            return re.sub(r"(?=\W+$)", BREAK, tag, count=1)  # after the last letter, where a token ends anyway
        return match[0]

    texts = request.prefix, request.query, *request.continuations
    if not any(is_special(tag) for text in texts for tag in _tags(text)):
        return request
    prefix, query, *continuations = (TAG.sub(broken, text) for text in texts)
    return replace(request, prefix=prefix, query=query, continuations=tuple(continuations))


def without_breaks(tokens: Sequence[int], of_break: Sequence[int], text: str, source: str) -> list[int]:
    """Return the tokens of a text without those of its breaks."""
    spelt, unwanted = ("".join(f"({token})" for token in each) for each in (tokens, of_break))
    if not of_break or spelt.count(unwanted) != text.count(BREAK):
        refuse_breaks(text, source, "Take it out of the data, or use a local model.")
    return [int(token) for token in re.findall(r"\d+", spelt.replace(unwanted, ""))]


def refuse_breaks(text: str, source: str, remedy: str) -> None:
    """Raise an error that shows the first special token in the text, if it has one."""
    if BREAK in text and (found := BROKEN.search(text)):
        before, after = text[: found.start()].replace(TURN, "\n"), text[found.end() :].replace(TURN, "\n")
        line = before.rpartition("\n")[2][-AROUND:] + found[0] + after.partition("\n")[0][:AROUND]
        tag, line = (each.replace(BREAK, "") for each in (found[0], line))
        raise PriorscopeError(
            f"The server of {source} would read {quoted(tag)} as a special token, not as text, in {line!r}. {remedy}"
        )


@lru_cache(maxsize=256)  # many requests have the same prefix
def _tags(text: str) -> set[str]:
    return {tag for _, tag in TAG.findall(text)}
