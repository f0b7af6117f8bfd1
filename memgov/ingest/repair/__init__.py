"""Flags memories that need a look, and undoes one writer's work."""
