"""A tenant's policy: its fields, presets and versions. `retention.policies` changes it."""
