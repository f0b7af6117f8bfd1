"""Small pieces of HTML that templates and table columns both need."""

from datetime import datetime
from functools import cache
from importlib.resources import files

from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django_stubs_ext import StrOrPromise

# By a memory's state or a job's.
TONES = {
    "active": "green",
    "demoted": "yellow",
    "queued": "orange",
    "archived": "blue",
    "quarantined": "purple",
    "deleted": "red",
    "running": "blue",
    "done": "green",
    "failed": "red",
}


@cache
def icon(name: str) -> SafeString:
    svg = files("memgov.console").joinpath("icons", f"{name}.svg").read_text()
    return mark_safe(" ".join(svg.split()).replace("<svg", '<svg aria-hidden="true"', 1))


def badge(label: StrOrPromise, tone: str = "") -> SafeString:
    """`tone` is a colour (green, yellow, orange, red, blue, purple) or a state that has one."""
    return format_html('<span class="pill pill-{}">{}</span>', TONES.get(tone, tone), label)


def moment(at: datetime) -> SafeString:
    local = timezone.localtime(at)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        local.isoformat(timespec="seconds"),
        f"{local:%Y-%m-%d %H:%M:%S %Z}",
        f"{local:%Y-%m-%d %H:%M}",
    )


def meter(share: float) -> SafeString:
    return format_html(
        '<span class="gauge"><progress aria-hidden="true" value="{0}"></progress>{0}</span>',
        f"{share:.2f}",
    )
