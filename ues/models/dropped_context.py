"""Notices a server that cuts a request down to its context window without saying so."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ues.models.reply import Reply

Messages = Sequence[Mapping[str, Any]]

_SMALLEST_WINDOW = 2000
_LEAST_LOSS = 200
"""In tokens. Chat templates and tokenizers account for smaller differences."""
_PADDING = "\n" + "ok " * 40


@dataclass
class ContextWatch:
    """Compares the input tokens that a server counts with the requests of one conversation.

    A count that is too low is checked with one more request, since some servers leave the
    tokens that they had cached out of it.
    """

    _sent: list[str] = field(default_factory=list)
    _counted: int = 0
    _least: int = 0
    """What the last request must have held, so that small losses add up."""
    _reasoning: list[int] = field(default_factory=list)
    """The most that each reply can have had."""
    _has_varied: bool = False
    _is_blind: bool = False
    """The server does not count what it has cached."""

    def finds_loss(
        self, messages: Messages, reply: Reply, recount: Callable[[Messages], int | None]
    ) -> bool:
        """`recount` sends messages, and gives the number of input tokens that was reported.

        It gives None if the request failed.
        """
        is_text = all(isinstance(message.get("content") or "", str) for message in messages)
        if self._is_blind or reply.synthetic or not reply.usage or not is_text:
            return False
        texts, counted = list(map(_text, messages)), reply.usage.input_tokens
        least = self._fewest_tokens(messages, texts)
        # A stand-in server reports one made-up count for every request.
        self._has_varied |= bool(self._sent) and counted != self._counted
        if least - counted > _LEAST_LOSS and self._has_varied:
            # A server that leaves out what it has cached counts next to nothing the second time.
            again = recount(messages)
            self._is_blind = again is not None and again < counted / 2
            if not self._is_blind:
                return True
        elif _may_be_full(texts, counted):
            last = {**messages[-1], "content": (messages[-1].get("content") or "") + _PADDING}
            if recount([*messages[:-1], last]) == counted:
                return True
        self._sent, self._counted, self._least = texts, counted, max(least, counted)
        has_thought = reply.reasoning or "</think>" in reply.text
        self._reasoning.append(reply.usage.output_tokens if has_thought else 0)
        return False

    def _fewest_tokens(self, messages: Messages, texts: list[str]) -> int:
        """What the server must count, if its counts so far could be true."""
        known = len(self._sent)
        if not known or self._counted < _fewest(self._sent):
            return 0
        if texts[:known] != self._sent:
            return _fewest(texts)
        # Chat templates leave out earlier reasoning: some at the user's next message, some at once.
        has_spoken = any(message["role"] == "user" for message in messages[known:])
        left_out = sum(self._reasoning if has_spoken else self._reasoning[-2:-1])
        return self._least + _fewest(texts[known:]) - left_out


def _may_be_full(texts: list[str], counted: int) -> bool:
    """Windows are multiples of 1,024 tokens, less or plus a few that the server reserves."""
    is_round = (counted + 4) % 1024 <= 8 and counted < sum(map(len, texts)) / 2
    return counted >= _SMALLEST_WINDOW and (is_round or counted < _fewest(texts))


def _fewest(texts: list[str]) -> int:
    """No tokenizer makes fewer tokens of them."""
    return sum(min(len(text.split()), len(text) // 6) for text in texts)


def _text(message: Mapping[str, Any]) -> str:
    calls = (call["function"]["arguments"] for call in message.get("tool_calls") or ())
    said = message.get("content") or ""
    return " ".join(
        (said.rpartition("</think>")[2] if message["role"] == "assistant" else said, *calls)
    )
