"""The memory model, with its states, value, visibility, policy and sharing."""
