"""Plain words for the stores that a preview and a receipt list."""

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

STORE_LABELS = {
    "accesses": _("Records of access"),
    "aliases": _("Aliases"),
    "api_keys": _("API keys"),
    "backups": _("Backups"),
    "compact_index_entries": _("Entries of the archive's index"),
    "conflicts": _("Conflicts"),
    "consents": _("Consents"),
    "consultations": _("Questions to the language model"),
    "conversations": _("Conversations"),
    "derivations": _("Links to sources"),
    "export_releases": _("Items released for an export"),
    "facts": _("Facts and relations"),
    "flags": _("Flags for repair"),
    "frequencies": _("Sums of accesses"),
    "hold_items": _("Items of released holds"),
    "hold_reasons": _("Reasons of released holds"),
    "memories": _("Memories"),
    "mentions": _("Mentions"),
    "names_in_notes": _("Names masked in other notes"),
    "notes": _("Notes"),
    "promotions": _("Proposals of knowledge"),
    "queue_items": _("Items of the review queue"),
    "recalls": _("Records of searches"),
    "regrets": _("Reports of missed memories"),
    "stored_responses": _("Stored API responses"),
    "imported_rows": _("Hashes of imported rows"),
    "subjects": _("Subject records"),
    "sweep_plans": _("Entries of sweep plans"),
    "task_uses": _("Uses in tasks"),
    "tasks": _("Tasks"),
    "text_matches": _("Text matches"),
    "uploaded_lines": _("Lines of uploaded files"),
    "uploaded_rows": _("Copies of uploaded rows"),
    "vectors": _("Vectors and word index"),
    "versions": _("Earlier versions"),
}


def store_label(name: str) -> StrOrPromise:
    return STORE_LABELS.get(name) or name.replace("_", " ").capitalize()
