"""The one form in which names of subjects, agents, conversations and tasks are compared."""

from unicodedata import normalize


def canonical_name(name: str) -> str:
    """Compose the name's accents (NFC) and strip the space around it. Letter case is kept."""
    return normalize("NFC", name.strip() or name)


def usual_spellings(name: str) -> set[str]:
    """Return the ways in which programs sent this name before names were normalised."""
    name = canonical_name(name)
    return {name, normalize("NFD", name), f" {name}", f"{name} ", f" {name} ", f"{name}\n"}
