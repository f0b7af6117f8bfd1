"""Routes that add, fetch and find files."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.http.multipartparser import MultiPartParserError
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import (
    READ,
    WRITE,
    MemorySerializer,
    ResponseSerializer,
    serialize_memories,
)
from memgov.api.views import ApiView
from memgov.core.errors import InvalidError
from memgov.core.inputs import CanonicalName, Items, Name, StrictSerializer, Text, Time, parse_json
from memgov.core.jobs.models import JobState
from memgov.ingest.drafts import MAX_CONTENT, OPTIONAL, DraftSerializer
from memgov.media.chat import decode_data_url
from memgov.media.files import describe, get_file, open_file
from memgov.media.formats import MAX_BYTES
from memgov.media.models import Kind
from memgov.media.sandbox import require_extra
from memgov.media.search import search_files
from memgov.media.serving import file_response
from memgov.media.upload import add_file
from memgov.search.query import MAX_QUERY_CHARACTERS, SearchQuery

MAX_FILES_FOUND = 100
_LISTS = ("tags", "mentions", "derived_from")
_OBJECTS = ("metadata", "relations", "usage")
_NUMBERS = ("importance", "confidence")


class NewFileSerializer(DraftSerializer):
    """The other fields apply to each of its memories. Repeat a field for a list, or give JSON."""

    file = serializers.FileField(allow_empty_file=True, help_text=f"Up to {MAX_BYTES:,} bytes.")
    content = Text(max_length=MAX_CONTENT, help_text="A caption: one more memory.", **OPTIONAL)


class FileSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    state = serializers.ChoiceField(JobState.choices, help_text="Of its reading.")
    error = serializers.CharField(allow_null=True, help_text="Why the reading failed.")
    kind = serializers.ChoiceField(Kind.choices)
    content_type = serializers.CharField()
    bytes = serializers.IntegerField()
    pages = serializers.IntegerField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)
    created_at = Time()
    memories = serializers.ListField(child=serializers.UUIDField(), help_text="In its order.")


def _form_value(name: str, values: list[str]) -> Any:
    if name in _LISTS and not values[0].startswith("["):
        return values
    if len(values) > 1:
        raise InvalidError.of(name, "Give it once.")
    try:
        return parse_json(values[0]) if name in (*_LISTS, *_OBJECTS, *_NUMBERS) else values[0]
    except InvalidError:
        raise InvalidError.of(
            name, "Give a number." if name in _NUMBERS else "Give JSON."
        ) from None


class Files(ApiView):
    scopes = {"POST": WRITE}
    parser_classes = (MultiPartParser,)  # type: ignore[assignment]

    def _form(self) -> dict[str, Any]:
        sent = self.request._request
        try:
            if sent.content_type != "multipart/form-data":
                raise MultiPartParserError
            fields, files = sent.POST, sent.FILES
        except MultiPartParserError:
            raise InvalidError("Send multipart/form-data, with the file in `file`.") from None
        if len(files.getlist("file")) > 1:
            raise InvalidError.of("file", "Send one file in each request.")
        return {name: _form_value(name, values) for name, values in fields.lists()} | files.dict()

    def body_to_compare(self) -> bytes:
        """Leave out the form's boundary, which a client chooses anew for a retry."""
        sent = self.request._request
        return sent.body.replace((sent.content_params or {}).get("boundary", "").encode(), b"")

    @extend_schema(summary="Add a file", request=NewFileSerializer, responses={202: FileSerializer})
    def post(self, request: Request) -> Response:
        """A worker reads it into memories. The same file for the same subject is stored once."""
        require_extra()
        fields = NewFileSerializer().run_validation(self._form())
        sent = fields.pop("file")
        file = add_file(actor=self.actor, data=sent.read(), name=sent.name, fields=fields)
        return Response(describe(self.actor, file), 202)


class OneFile(ApiView):
    scopes = {"GET": (*READ, *WRITE)}

    @extend_schema(summary="See a file's state and memories", responses=FileSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(describe(self.actor, get_file(self.actor, id)))


class Download(ApiView):
    scopes = {"GET": READ}

    @extend_schema(summary="Download a file", responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, id: UUID) -> HttpResponse:
        """As it was sent. Each download is audited, and a key that redacts gets none."""
        return file_response(request, *open_file(actor=self.actor, file_id=id))


class FileSearchSerializer(StrictSerializer):
    query = Text(max_length=MAX_QUERY_CHARACTERS, source="text", **OPTIONAL)
    image = Text(max_length=2 * MAX_BYTES, help_text="A picture, as a data URL.", **OPTIONAL)
    subject = CanonicalName(
        help_text="Without one, only tenant-wide files are searched.", **OPTIONAL
    )
    conversation = CanonicalName(help_text="Adds this conversation's own files.", **OPTIONAL)
    agent = CanonicalName(**OPTIONAL)
    tags = Items(child=Name(), max_length=100, help_text="A result has all of them.", **OPTIONAL)
    limit = serializers.IntegerField(min_value=1, max_value=MAX_FILES_FOUND, **OPTIONAL)


class FileHitSerializer(ResponseSerializer):
    id = serializers.UUIDField(help_text="The file's.")
    kind = serializers.ChoiceField(Kind.choices)
    score = serializers.FloatField(help_text="From 0 to 1.")
    visual = serializers.FloatField(help_text="How like `image` it is.")
    words = serializers.FloatField(help_text="How well it answers `query`.")
    memory = MemorySerializer(help_text="The one that answers best, or else its first.")


class FoundFilesSerializer(ResponseSerializer):
    recall_id = serializers.UUIDField(help_text="For feedback.")
    results = FileHitSerializer(many=True)


class SearchFiles(ApiView):
    scopes = {"POST": READ}
    durable = False

    @extend_schema(
        summary="Find files by a picture or by words",
        request=FileSearchSerializer,
        responses=FoundFilesSerializer,
    )
    def post(self, request: Request) -> Response:
        given = {name: v for name, v in self.body(FileSearchSerializer).items() if v is not None}
        if not given.keys() & {"text", "image"}:
            raise InvalidError("Give `image`, `query` or both.")
        picture = decode_data_url(given.pop("image")) if "image" in given else None
        query = SearchQuery(**{"text": "", **given})
        recall_id, hits = search_files(actor=self.actor, query=query, picture=picture)
        documents = serialize_memories(self.actor, [hit.memory for hit in hits], accesses=False)
        memories = {document["id"]: document for document in documents}
        results = [
            {"id": str(hit.file.pk), "kind": hit.file.kind, "memory": memories[str(hit.memory.pk)]}
            | {name: round(getattr(hit, name), 4) for name in ("score", "visual", "words")}
            for hit in hits
            if str(hit.memory.pk) in memories
        ]
        return Response({"recall_id": str(recall_id), "results": results})
