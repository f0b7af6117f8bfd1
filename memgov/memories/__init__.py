"""The memory: its states, its use and its value."""
