"""Reads a dialogue: what its users state, take back, quote, or ask to have forgotten."""
