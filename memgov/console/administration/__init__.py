"""A tenant's settings: members, keys, agents, its time zone and its closing."""
