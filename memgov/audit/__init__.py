"""The audit trail: one hash chain of events for each tenant."""
