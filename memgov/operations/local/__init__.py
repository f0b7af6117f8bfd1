"""`memgov up`, which runs PostgreSQL, Redis and memgov's processes on one machine."""
