"""Masks sensitive text on its way out. What is stored never changes."""
