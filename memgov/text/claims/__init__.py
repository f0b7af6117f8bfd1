"""Parses short English and Chinese statements into claims that can be compared."""
