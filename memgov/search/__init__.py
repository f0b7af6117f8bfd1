"""Search: start at `pipeline.search`, which calls each step in order.

`query` parses, `index` holds the entries, `candidates` picks from them, `filters` drops what may
not be returned, and `ranking` orders the rest. `embedding` turns texts into vectors.
"""
