"""The base of every table that belongs to a tenant, and what the database enforces on it."""

from typing import Any, ClassVar, Self, TypeVar

from django.db import models
from django.db.models.signals import class_prepared
from django.dispatch import receiver

from tenants.models import Tenant
from tenants.scope import SETTING, current_tenant, current_tenant_id

Row = TypeVar("Row", bound=models.Model)

# The sub-select makes PostgreSQL read the setting once for a query, not once for each row.
OWN_ROWS = f"tenant_id = (SELECT nullif(current_setting('{SETTING}', true), '')::bigint)"


def isolate_sql(table: str) -> str:
    return (
        f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; "
        f"CREATE POLICY own_rows ON {table} USING ({OWN_ROWS})"
    )


class TableRule(models.BaseConstraint):
    """A rule that is applied by SQL after CREATE TABLE.

    It is a constraint so that migrations track it.
    """

    def constraint_sql(self, model: Any, schema_editor: Any) -> Any:
        schema_editor.deferred_sql.append(self.create_sql(model, schema_editor))

    def validate(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing: only the database enforces the rule."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TableRule) and self.deconstruct() == other.deconstruct()


class RowSecurity(TableRule):
    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        return isolate_sql(model._meta.db_table)

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        return f"DROP POLICY own_rows ON {model._meta.db_table}"


class Unsampled(TableRule):
    """Keeps ANALYZE from copying values into pg_statistic, where they would outlive an erasure."""

    def __init__(self, *, name: str, columns: list[str]) -> None:
        super().__init__(name=name)
        self.columns = columns

    def deconstruct(self) -> Any:
        path, args, kwargs = super().deconstruct()
        return path, args, {**kwargs, "columns": self.columns}

    def _set_statistics(self, model: Any, target: int) -> str:
        changes = ", ".join(f'ALTER "{column}" SET STATISTICS {target}' for column in self.columns)
        return f"ALTER TABLE {model._meta.db_table} {changes}"

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        return self._set_statistics(model, 0)

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        return self._set_statistics(model, -1)


class ScopedManager(models.Manager[Row]):
    """A manager that filters by the current tenant.

    Row security already isolates tenants. The filter lets the planner estimate the tenant's size.
    """

    def get_queryset(self) -> models.QuerySet[Row]:
        return super().get_queryset().filter(tenant_id=current_tenant().pk)


class TenantModel(models.Model):
    """The base of tenant-owned models.

    Each gets forced row security, and no statistics on columns that are `sensitive`.
    """

    # No constraint: checking one would lock the tenant's row for every search that is recorded.
    tenant = models.ForeignKey(
        Tenant,
        models.DO_NOTHING,
        db_constraint=False,
        db_index=False,
        default=current_tenant_id,
        editable=False,
        related_name="+",
    )

    # First, so that it is the default manager, which Django also uses outside any scope.
    unfiltered: ClassVar[models.Manager[Self]] = models.Manager()
    objects: ClassVar[ScopedManager[Self]] = ScopedManager()

    sensitive_columns: ClassVar[tuple[str, ...]] = ()

    class Meta:
        abstract = True


@receiver(class_prepared)
def _add_table_rules(sender: type[models.Model], **kwargs: Any) -> None:
    if not issubclass(sender, TenantModel) or sender._meta.proxy:
        return
    meta = sender._meta
    rules: list[TableRule] = [RowSecurity(name=f"{meta.db_table}_own_rows")]
    columns = [str(f.column) for f in meta.local_fields if getattr(f, "sensitive", False)]
    if columns := [*columns, *sender.sensitive_columns]:
        rules.append(Unsampled(name=f"{meta.db_table}_unsampled", columns=columns))
    meta.constraints = meta.original_attrs["constraints"] = [*meta.constraints, *rules]
