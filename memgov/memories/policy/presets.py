"""A preset sets the fields that it names and leaves the others as they are."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "default": {"alpha": 0.4, "beta": 0.3, "gamma": 0.3},
    "assistant": {"alpha": 0.5, "beta": 0.2, "gamma": 0.3},
    "support": {"alpha": 0.3, "beta": 0.5, "gamma": 0.2},
    "knowledge_base": {"alpha": 0.2, "beta": 0.3, "gamma": 0.5},
    "never_delete": {"disposal": "archive", "archive_below": 0.3, "archive_fallback": True},
    "gdpr_strict": {"max_age_days": 180},
}
