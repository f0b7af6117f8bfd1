"""What an operator's Prometheus reads."""
