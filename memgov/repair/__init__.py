"""Repair of polluted memory: flags on what looks wrong, and undoing one writer's work."""
