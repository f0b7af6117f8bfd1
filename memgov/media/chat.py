"""Stores the files that the users of a chat attached. No address is ever fetched."""

from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast
from urllib.parse import unquote_to_bytes

from django.db import transaction

from memgov.core.errors import InvalidError, ServiceError, TooLargeError, UnavailableError
from memgov.media import sandbox
from memgov.media.messages import Facts
from memgov.media.upload import store_file
from memgov.text.extraction.dialogue import ASSISTANT, USER, Dialogue, Message
from tenants.actors import Actor

MAX_FILES = 20
# The keys under which OpenAI's, Anthropic's and mem0's parts have a file, or an object with one.
_KEYS = (
    *("image_url", "audio_url", "video_url", "pdf_url", "mdx_url", "input_audio", "file"),
    *("source", "url", "file_data", "data"),
)


class Attachment(NamedTuple):
    # A data URL, or plain base64.
    encoded: str
    name: str


class Checked(NamedTuple):
    message: int
    speaker: str
    name: str
    outcome: tuple[bytes, Facts] | ServiceError


def decode_data_url(encoded: str) -> bytes:
    header, _, body = encoded.partition(",") if encoded.startswith("data:") else ("", "", encoded)
    if header and not header.endswith(";base64"):
        return unquote_to_bytes(body)
    try:
        return b64decode("".join(body.split()), validate=True)
    except ValueError:
        detail = "Send the file as a data URL, in valid base64. memgov fetches no URL."
        raise InvalidError(detail) from None


def attachments_in(content: Any) -> Iterator[Attachment]:
    """Yield the files that a message's content carries in itself."""
    for part in content if isinstance(content, list) else [content]:
        name, key, is_text = "", "", False
        while isinstance(part, dict) and (key := next((k for k in _KEYS if part.get(k)), "")):
            name, is_text, part = (
                part.get("filename") or name,
                part.get("type") == "text",
                part[key],
            )
        is_inline = key in ("data", "file_data") or str(part).startswith("data:")
        if key and isinstance(part, str) and is_inline and not is_text:
            yield Attachment(part, str(name))


def _check(attachment: Attachment, *, is_wanted: bool) -> tuple[bytes, Facts] | ServiceError:
    if not is_wanted:
        return InvalidError("Its message asks not to be remembered, or quotes somebody else.")
    try:
        sandbox.require_extra()
        return (data := decode_data_url(attachment.encoded)), sandbox.check(data)
    except UnavailableError:
        raise
    except ServiceError as error:
        return error


def check_attachments(messages: Sequence[dict[str, Any]], *, infer: bool = True) -> list[Checked]:
    """Take the `files` out of the messages, and check the users'.

    A bad one is an error only if there is nothing else to remember.
    """
    files = [(n, each) for n, m in enumerate(messages) for each in m.pop("files", ())]
    if not (files := [(n, each) for n, each in files if messages[n]["role"] == USER]):
        return []
    if len(files) > MAX_FILES:
        raise TooLargeError(f"Send at most {MAX_FILES} files in one request.")
    said = {n: cast(Message, m) for n, m in enumerate(messages) if m["role"] in (USER, ASSISTANT)}
    wanted = Dialogue(said).for_a_model() if infer else said
    checked = [
        Checked(
            n, said[n].get("name", ""), each.name, _check(each, is_wanted=wanted.get(n) is said[n])
        )
        for n, each in files
    ]
    errors = [each.outcome for each in checked if isinstance(each.outcome, ServiceError)]
    if len(errors) == len(checked) and not any(m["content"] for m in said.values()):
        raise errors[0]
    return checked


def store_attachments(
    *, actor: Actor, checked: Sequence[Checked], shared: Mapping[str, Any], infer: bool = True
) -> list[dict[str, Any]]:
    """Store the files, and return for each its message, and its id or why it was left out."""
    results = []
    for message, speaker, name, outcome in checked:
        result: dict[str, Any] = {"id": None, "state": "failed", "error": None}
        fields = {**shared, **({"speaker": speaker} if speaker else {})}
        try:
            if isinstance(outcome, ServiceError):
                raise outcome
            data, facts = outcome
            with transaction.atomic():
                file = store_file(
                    actor=actor, data=data, facts=facts, name=name, fields=fields, from_chat=infer
                )
            result |= {"id": str(file.pk), "state": file.state}
        except ServiceError as error:
            # A refusal of the write itself is the request's, unless only this speaker is barred.
            if error is not outcome and not (speaker and error.code == "restricted"):
                raise
            result["error"] = error.detail
        results.append({"message": message, **result})
    return results
