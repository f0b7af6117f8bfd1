"""Builds facts, conflicts, entity cards and an agent's context from memories."""
