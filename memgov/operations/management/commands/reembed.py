"""`memgov reembed`: move a tenant to another embedding model."""

import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from rest_framework import serializers
from rich.console import Console
from rich.progress import Progress

from memgov.core.commands import ServiceCommand, get_tenant
from memgov.core.errors import InvalidError
from memgov.core.inputs import CanonicalName, Text, parse_json, to_service_error
from memgov.search import reembedding
from memgov.search.embedding import ensure_model
from memgov.search.models import EmbeddingModel
from memgov.search.query import MAX_QUERY_CHARACTERS, SearchQuery
from memgov.search.reembedding import Comparison, compare, sample_queries
from tenants.actors import Actor

# Lets searches that began on the old model finish before its vectors are deleted.
SECONDS_FOR_OPEN_SEARCHES = 2.0
NOTHING_COMPARED = "No query finds anything under the old model, so nothing was compared."


class QueryLine(serializers.Serializer[Any]):
    query = Text(max_length=MAX_QUERY_CHARACTERS, source="text")
    subject = CanonicalName(required=False, allow_null=True)


def _read_queries(path: Path) -> list[SearchQuery]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror}.") from None
    queries = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                queries.append(SearchQuery(**QueryLine().run_validation(parse_json(line))))
        except serializers.ValidationError as error:
            raise CommandError(f"{path}, line {number}: {to_service_error(error)}") from None
        except InvalidError as error:
            raise CommandError(f"{path}, line {number}: {error}") from None
    if not queries:
        raise CommandError(f"{path} has no queries.")
    return queries


def _check_overlap(compared: Comparison, minimum: float) -> None:
    if minimum and compared.queries and not compared.answered:
        raise CommandError(
            f"Not switched. {NOTHING_COMPARED} Check their subjects, or pass --min-overlap 0."
        )
    if compared.overlap < minimum:
        raise CommandError(
            f"Not switched: the new model returns {compared.overlap:.0%} of the old "
            "results. To accept that, run this again with a lower --min-overlap."
        )


class Command(ServiceCommand):
    help = "Move a tenant to another embedding model while it serves. Run it again to resume."
    when_stopped = "Stopped. What was embedded is kept, and the same command goes on from there."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("slug", help="the tenant")
        parser.add_argument(
            "model",
            nargs="?",
            help="org/name[@revision], a folder, or openai:MODEL; by default that of the move "
            "under way, or else the one that new tenants start on",
        )
        parser.add_argument(
            "--queries", type=Path, help='JSON Lines of {"query", "subject"} to compare on'
        )
        parser.add_argument(
            "--min-overlap",
            type=float,
            default=0.5,
            help="switch only if this share of the old results remains (0.5)",
        )
        parser.add_argument("--no-switch", action="store_true", help="embed and compare only")

    def run(self, **options: Any) -> dict[str, Any]:
        if not 0 <= options["min_overlap"] <= 1:
            raise CommandError("--min-overlap must be from 0 to 1.")
        actor = Actor.system(get_tenant(options["slug"]), "reembed")
        queries = _read_queries(options["queries"]) if options["queries"] else None
        under_way = reembedding.model_under_way(actor.tenant)
        name = ensure_model(options["model"] or under_way)
        model = reembedding.begin_move(actor=actor, name=name)
        if under_way and under_way != name:
            self.stderr.write(f"The move to {under_way} is given up.")
        result: dict[str, Any] = {
            "model": model.name,
            "embedded": 0,
            "comparison": None,
            "serving": True,
        }
        if model.role == EmbeddingModel.Role.BUILDING:
            result["embedded"] = self._fill(actor, model)
            compared = compare(actor=actor, new=model, queries=queries or sample_queries(actor))
            result |= {"comparison": asdict(compared), "serving": not options["no_switch"]}
            if result["serving"]:
                _check_overlap(compared, options["min_overlap"])
                result["embedded"] += self._fill(actor, model)
                reembedding.switch(actor=actor, model=model)
        if reembedding.has_retired_models(actor.tenant):
            time.sleep(SECONDS_FOR_OPEN_SEARCHES)
            reembedding.remove_retired_models(actor.tenant)
        return result

    def _fill(self, actor: Actor, model: EmbeddingModel) -> int:
        done = 0
        with Progress(console=Console(stderr=True), disable=not sys.stderr.isatty()) as progress:
            task = progress.add_task("Embedding", total=None)
            for done, total in reembedding.fill(actor.tenant, model):
                progress.update(task, completed=done, total=total)
        return done

    def lines(self, result: dict[str, Any]) -> list[str]:
        lines = [f"{result['embedded']:,} memories embedded."]
        compared = result["comparison"]
        if compared and not compared["answered"]:
            lines.append(NOTHING_COMPARED)
        elif compared:
            lines.append(
                "On {queries:,} queries, {overlap:.0%} of the old results remain and "
                "{same_first_result:.0%} of the first ones; {lost} no longer find anything, "
                "and {gained} now do.".format(**compared)
            )
        if result["serving"]:
            return [*lines, f"Searches use {result['model']}."]
        return [*lines, "Not switched. To switch, run this again without --no-switch."]
