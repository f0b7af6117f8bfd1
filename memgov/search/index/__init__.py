"""The search index: one entry for each memory in PostgreSQL, cached as arrays in each process."""
