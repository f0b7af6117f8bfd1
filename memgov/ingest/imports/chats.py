"""Reads the conversations.json of ChatGPT's and Claude's data exports, a conversation at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import IO, Any

from django.utils.translation import gettext

from memgov.core.errors import InvalidError, TooLargeError
from memgov.ingest.imports.records import CHAT, MEGABYTE, Fields, Format, Options, Record, Source

# What one extraction reads. A longer message is a pasted document, and only its start is read.
MAX_MESSAGES, MAX_CHARACTERS, MAX_MESSAGE_LENGTH = 40, 40_000, 8000
# An assistant's message matters only for the question at its end.
MAX_ANSWER_LENGTH = 1000

_READ_LENGTH = 256 * 1024
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"(\s*:)?|[{}]')
_KEYS = {'"mapping"': Format.CHATGPT, '"chat_messages"': Format.CLAUDE}
# Any other role refuses its conversation: it might be the user's.
_ROLES = {"user": "user", "human": "user", "assistant": "assistant"}
_ROLES |= dict.fromkeys(("system", "developer", "tool"), "")


def chat_format(beginning: str) -> Format | None:
    """Tell an export from the keys of its first object."""
    depth, found = 0, None
    for token in _STRING_OR_BRACKET.finditer(beginning):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        key = token[0].rstrip(": \t\r\n") if token[1] and depth == 1 else ""
        if key == '"content"':
            return None
        found = found or _KEYS.get(key)
        if token[0] == "}" and not depth:
            break
    return found


def _read(file: IO[str], length: int) -> str:
    # A byte that the encoding lacks was read as a lone surrogate.
    if _UNSTORABLE.search(text := file.read(length)):
        raise UnicodeError
    return text


def _values(file: IO[str], max_length: int) -> Iterator[Any]:
    """Yield the objects of a JSON list, or of JSON Lines, and hold only one in memory."""
    decoder, text = json.JSONDecoder(), _read(file, _READ_LENGTH).lstrip()
    is_open = text.startswith("[")
    at = int(is_open)
    while True:
        at = between.end() if (between := _BETWEEN_VALUES.match(text, at)) else at
        if is_open and text.startswith("]", at):
            is_open, at = False, at + 1
            continue
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            text, at = text[at:], 0
            if len(text) > max_length:
                raise TooLargeError(
                    gettext("A conversation is damaged, or larger than %(megabytes)s MB.")
                    % {"megabytes": max_length // MEGABYTE}
                ) from None
            if more := _read(file, max(_READ_LENGTH, len(text))):
                text += more
                continue
            if text or is_open:
                raise InvalidError(
                    gettext("This export of chats is damaged or cut short. Download it again.")
                ) from None
            return
        yield value


def _message(role: Any, parts: Iterable[Any], at: Any) -> Fields | None:
    # A cut emoji leaves half a character in these exports.
    text = _UNSTORABLE.sub("", "\n".join(part for part in parts if isinstance(part, str))).strip()
    role = _ROLES[role.strip().lower()]
    if not (text and role):
        return None
    if isinstance(at, int | float):
        at = datetime.fromtimestamp(at, UTC).isoformat()
    text = text[-MAX_ANSWER_LENGTH:] if role == "assistant" else text[:MAX_MESSAGE_LENGTH]
    return {"role": role, "content": text, "created_at": at}


def _from_chatgpt(conversation: Fields) -> Iterator[Fields | None]:
    """Yield the branch that the user last saw. An edit or a new answer starts another."""
    nodes, branch = conversation["mapping"], {}
    node_id = conversation.get("current_node") or next(reversed(nodes), None)
    while node_id in nodes and node_id not in branch:
        branch[node_id] = nodes[node_id].get("message")
        node_id = nodes[node_id].get("parent")
    for message in filter(None, reversed(branch.values())):
        content = message.get("content") or {}
        is_hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        is_text = content.get("content_type", "text") in ("text", "multimodal_text")
        if is_text and not is_hidden and message.get("recipient") in (None, "all"):
            # A spoken message's part is an object with its transcript.
            parts = (
                p.get("text") if isinstance(p, dict) else p for p in content.get("parts") or ()
            )
            at = message.get("create_time") or conversation.get("create_time")
            yield _message(message["author"]["role"], parts, at)


def _from_claude(conversation: Fields) -> Iterator[Fields | None]:
    for message in conversation["chat_messages"]:
        blocks = [b.get("text") for b in message.get("content") or () if b.get("type") == "text"]
        at = message.get("created_at") or conversation.get("created_at")
        yield _message(message["sender"], blocks if any(blocks) else [message.get("text")], at)


def _parts(messages: Iterable[Fields]) -> Iterator[list[Fields]]:
    """Cut a long conversation after a user's message, so that an answer keeps its question."""
    part: list[Fields] = []
    for message in messages:
        part.append(message)
        if message["role"] != "user":
            continue
        if len(part) >= MAX_MESSAGES or sum(len(m["content"]) for m in part) >= MAX_CHARACTERS:
            yield part
            part = []
    if any(message["role"] == "user" for message in part):
        yield part


def _records(
    files: Callable[[], Iterator[IO[str]]], kind: Format, options: Options
) -> Iterator[Record]:
    def conversations() -> Iterator[Any]:
        return (value for file in files() for value in _values(file, options.max_bytes))

    if not options.subject:
        raise InvalidError.of("subject", gettext("These are one person's chats. Say whose."))
    # A first pass finds damage before anything is stored.
    for _ in conversations():
        pass
    read = _from_chatgpt if kind == Format.CHATGPT else _from_claude
    for number, conversation in enumerate(conversations(), 1):
        try:
            messages = list(filter(None, read(conversation)))
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError, OSError):
            error = InvalidError(gettext("This is no conversation of this kind of export."))
            yield Record(number, error, [""])
            continue
        for part in _parts(messages):
            # No original: a report of refused rows must not keep a chat.
            yield Record(number, {CHAT: part}, [""])


def read_chats(files: Callable[[], Iterator[IO[str]]], kind: Format, options: Options) -> Source:
    """Read an export as records for extraction. `files` is called for each pass."""
    note = gettext("Only the facts in the user's messages are kept, each with its message's date.")
    mapping = {"messages": "content"}
    return Source(kind, _records(files, kind, options), mapping=mapping, warnings=[note])
