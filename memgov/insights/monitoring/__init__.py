"""The metrics that an operator's Prometheus scrapes."""
