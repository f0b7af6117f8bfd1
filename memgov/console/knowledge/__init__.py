"""Conflicts, entities, knowledge and repair."""
