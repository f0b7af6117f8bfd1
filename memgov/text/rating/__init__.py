"""Rates how important a text is and how long it stays true, with no outside service."""
