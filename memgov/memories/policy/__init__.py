"""The model of a tenant's policy, which `retention.policies` changes."""
