"""The policy lab: replay, tuning, experiments, and the health of a tenant's memory."""
