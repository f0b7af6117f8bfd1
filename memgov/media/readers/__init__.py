"""Decoders and models. They need the extra `media`, and run only in the process of `sandbox`."""
