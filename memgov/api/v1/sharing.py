from memgov.api.v1.serializers import MAX_NOTE
from memgov.core.inputs import Name, StrictSerializer, Text, Time


class ConsentSerializer(StrictSerializer):
    from_agent = Name(help_text="Whose memories of the subject are shared.")
    to_agent = Name(help_text="Who may read them.")
    note = Text(
        max_length=MAX_NOTE,
        allow_blank=True,
        required=False,
        write_only=True,
        help_text="How the consent was obtained, for the audit trail.",
    )
    # Accepted, so that a list that was read can be changed and sent back.
    given_at = Time(required=False, help_text="Set by memgov.")
    given_by = Name(required=False, help_text="Set by memgov.")
