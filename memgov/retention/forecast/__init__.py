"""Forecasts: of a sweep, of one memory, and of the next 30 days. All ask the sweep's planner."""
