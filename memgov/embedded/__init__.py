"""`memgov up`: local PostgreSQL and Redis, and the processes of an instance."""
