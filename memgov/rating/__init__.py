"""Judges a text with no outside service: how much it matters, and how long it stays true."""
