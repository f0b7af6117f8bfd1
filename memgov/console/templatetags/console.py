"""The console's template tags and filters."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from django import forms, template
from django.conf import settings
from django.urls import reverse

from memgov.console.frame import components
from memgov.console.frame.components import Chart
from memgov.memories.models import Memory, Subject

register = template.Library()

register.simple_tag(components.icon, name="icon")
register.simple_tag(components.badge, name="badge")
register.filter("meter", components.meter)


@register.filter
def moment(at: datetime | None) -> str:
    return components.moment(at) if at else "—"


@register.filter
def number(count: int | None) -> str:
    return f"{count:,}" if isinstance(count, int) else "—"


@register.simple_tag(takes_context=True)
def link(context: Any, route: str, *args: object, **query: object) -> str:
    """Return a page's URL, under the tenant's slug if the current page is."""
    return str(context["view"].url(route, *args, **query))


@register.simple_tag(takes_context=True)
def nav_link(context: Any, entry: Any) -> str:
    return link(context, entry.route) if entry.permission else reverse(f"console:{entry.route}")


@register.simple_tag(takes_context=True)
def memory_content(context: Any, memory: Memory, length: int | None = None) -> str:
    return str(context["view"].disclosure.content(memory, length)) if memory else ""


@register.simple_tag(takes_context=True)
def subject_name(context: Any, subject: Subject | None) -> str:
    return str(context["view"].disclosure.subject(subject))


@register.simple_tag(takes_context=True)
def personal(context: Any, text: str) -> str:
    return str(context["view"].disclosure.text(text))


@register.simple_tag(takes_context=True)
def who(context: Any, actor_id: str) -> str:
    return str(context["view"].people.name(actor_id))


@register.inclusion_tag("console/frame/chart.html")
def chart(data: Chart, name: str) -> dict[str, Any]:
    return {"chart": data, "data": asdict(data), "name": name}


@register.simple_tag
def can_send_mail() -> bool:
    return bool(settings.EMAIL_HOST)


@register.inclusion_tag("console/frame/field.html")
def field(bound: forms.BoundField, wrapper: str = "mb-3") -> dict[str, Any]:
    widget = bound.field.widget
    is_check = isinstance(widget, forms.CheckboxInput)
    is_group = isinstance(widget, forms.RadioSelect)
    style = "form-select" if isinstance(widget, forms.Select) else "form-control"
    style = "form-check-input" if is_check else "choices" if is_group else style
    classes = [style, widget.attrs.get("class", ""), "is-invalid" if bound.errors else ""]
    html = bound.as_widget(attrs={"class": " ".join(filter(None, classes))})
    return {
        "field": bound,
        "widget": html,
        "is_check": is_check,
        "is_group": is_group,
        "wrapper": wrapper,
    }


@register.inclusion_tag("console/frame/fields.html", takes_context=True)
def fields(context: Any, form: forms.BaseForm) -> dict[str, Any]:
    shared = ("view", "changed_meanwhile", "is_repeat")
    return {"form": form, **{name: context.get(name) for name in shared}}
