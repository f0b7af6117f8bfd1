"""Flags memories that look polluted, and undoes one writer's work."""
