"""The sweep, which applies a tenant's policy: `planner` picks memories, `runner` acts."""
