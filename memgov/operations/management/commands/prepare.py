import json
from io import StringIO
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandParser
from django.db import connection

from memgov.audit.signing import prepare_signing_key
from memgov.compliance.closing.close import replay_closings
from memgov.compliance.hold_flags import refresh_all_flags
from memgov.compliance.ledger_replay import replay_ledger
from memgov.compliance.stored_names import normalize_stored_names
from memgov.core.errors import ServiceError
from memgov.core.storage import file_store
from memgov.home import (
    DEMO_SIGN_IN,
    OWNER_URL,
    SUPERUSER_URL,
    SetupError,
    configuration,
    require_settings,
    write_record,
)
from memgov.ingest.upgrade import upgrade_all_memories
from memgov.media.recovery import remove_erased_files
from memgov.operations.local import roles
from memgov.operations.recovery.journal_replay import replay_journal
from memgov.operations.recovery.restore import record_restores
from memgov.operations.startup_checks import mark_file_store, require_plain_redis
from memgov.operations.vector_upgrade import start_protecting_vectors
from memgov.search.embedding import ensure_model
from memgov.search.rebuild import start_rebuilds
from memgov.search.rerank import RERANKER
from memgov.text.bert import EncoderError
from memgov.text.encoder import encoder
from tenants.keyring import check_master_key


class Command(BaseCommand):
    help = "Migrate, check the master key and fetch the model. `memgov up` does this by itself."

    @property
    def needs_instance(self) -> bool:
        """False with a superuser's URL, because the application's role may not exist yet."""
        return not configuration().get(SUPERUSER_URL)

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--demo", action="store_true", help="also load the demo tenant")

    def handle(self, *args: Any, **options: Any) -> None:
        self._set_up_roles()
        require_plain_redis()
        try:
            call_command("migrate", verbosity=0)
            check_master_key()
            ensure_model()
            encoder()
            self._fetch_reranker()
            prepare_signing_key()
            mark_file_store()
            # In this order: the chain records a restore before any other event.
            record_restores()
            start_protecting_vectors()
            replay_closings()
            normalize_stored_names()
            refresh_all_flags()
            replay_ledger()
            replay_journal()
            remove_erased_files()
            upgrade_all_memories()
            start_rebuilds()
            if options["demo"]:
                self._load_demo()
        except ServiceError as error:
            raise SetupError(error.detail) from None
        except OSError as error:
            raise SetupError(f"{file_store()} cannot be used: {error.strerror}.") from None

    def _set_up_roles(self) -> None:
        given = configuration()
        require_settings()
        urls = roles.Urls(given["DATABASE_URL"], given.get(OWNER_URL) or given["DATABASE_URL"])
        if superuser_url := given.get(SUPERUSER_URL):
            for right in roles.set_up_as_given(superuser_url, urls):
                self.stderr.write(f"The administrator may not give the owner {right}.")
        else:
            roles.grant(urls)
            # An open session would not see a new search path.
            connection.close()

    def _fetch_reranker(self) -> None:
        """Only searches with `rerank` need it, so a failure does not stop the start."""
        try:
            RERANKER.ensure()
        except EncoderError as error:
            self.stderr.write(f"{error.detail} Until then, a search with rerank gets 503.")

    def _load_demo(self) -> None:
        printed = StringIO()
        call_command("load_demo", "--json", stdout=printed)
        result = json.loads(printed.getvalue())
        # Only hashes are stored, so only the first load knows the password and the key.
        if result.get("password") and result.get("api_key"):
            sign_in = {name: result[name] for name in ("email", "password", "api_key")}
            write_record(settings.MEMGOV_HOME / DEMO_SIGN_IN, sign_in)
