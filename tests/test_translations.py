"""docs/development.md says how to bring the catalogue up to date."""

import ast
import re
from itertools import chain
from pathlib import Path

import polib
from django.utils import translation
from django.utils.translation.template import templatize

ROOT = Path(__file__).parent.parent
CATALOGUE = ROOT / "memgov/locale/zh_Hans/LC_MESSAGES/django"

LITERAL = r"""u?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
TEMPLATE_CALL = re.compile(rf"(?:\b_|n?p?gettext)\({LITERAL}(?:, {LITERAL})*")
PLACEHOLDER = re.compile(r"%\(\w+\)[\d.]*[sdf]|\{\w*\}|</?\w+")


def marked_in(code):
    """The context and the text of each marked string."""
    for node in ast.walk(ast.parse(code)):
        name = getattr(getattr(node, "func", None), "id", "")
        if re.fullmatch(r"_|n?p?gettext(_lazy|_noop)?", name):
            texts = [argument.value for argument in node.args if isinstance(argument, ast.Constant)]
            if texts:
                yield (texts[0], texts[1]) if "pgettext" in name else (None, texts[0])


def marked_strings():
    for path in chain(*((ROOT / top).rglob("*") for top in ("memgov", "templates", "tenants"))):
        if path.suffix == ".py":
            yield from marked_in(path.read_text("utf-8"))
        elif path.suffix in {".html", ".txt"} and "templates" in path.parts:
            for call in TEMPLATE_CALL.findall(templatize(path.read_text("utf-8"))):
                yield from marked_in(f"{call})")


def translations(catalogue):
    return {
        (entry.msgctxt, entry.msgid): entry.msgstr or entry.msgstr_plural[0] for entry in catalogue
    }


def written():
    return translations(polib.pofile(f"{CATALOGUE}.po").translated_entries())


def test_every_marked_string_has_a_chinese_translation():
    marked = set(marked_strings())
    assert {(None, "Owner"), (None, "Skip to content")} <= marked
    assert marked - written().keys() == set()


def test_a_translation_keeps_the_placeholders_and_tags_of_its_source():
    assert [
        source
        for (_, source), text in written().items()
        if set(PLACEHOLDER.findall(source)) != set(PLACEHOLDER.findall(text))
    ] == []


def test_the_compiled_catalogue_is_current_and_django_reads_it():
    assert translations(polib.mofile(f"{CATALOGUE}.mo")) == written()
    with translation.override("zh-hans"):
        assert translation.gettext("Compliance officer") == "合规专员"
