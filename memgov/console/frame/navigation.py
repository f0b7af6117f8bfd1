"""The sidebar. Each area registers its section in its `urls.py`."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from django_stubs_ext import StrOrPromise

from tenants.roles import Permission


@dataclass(frozen=True)
class Entry:
    label: StrOrPromise
    # A route's name, without the namespace. Pages that belong under it give it as their `nav`.
    route: str
    icon: str
    # What it takes in the tenant. None is for the operator's pages, which have no tenant.
    permission: Permission | None = Permission.VIEW


@dataclass(frozen=True)
class Section:
    order: int
    label: StrOrPromise
    entries: Sequence[Entry]
    # The others unfold only on their own pages, so that every heading fits on a laptop's screen.
    unfolded: bool = False


_sections: list[Section] = []


def register(section: Section) -> None:
    _sections.append(section)


def sections_for(
    permissions: Container[str], *, operator: bool, current: str = ""
) -> list[Section]:
    def is_open(entry: Entry) -> bool:
        return operator if entry.permission is None else entry.permission in permissions

    return [
        replace(
            section,
            entries=entries,
            unfolded=section.unfolded or any(entry.route == current for entry in entries),
        )
        for section in sorted(_sections, key=lambda section: section.order)
        if (entries := list(filter(is_open, section.entries)))
    ]
