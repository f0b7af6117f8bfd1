"""Background jobs and periodic work. A job is a row in PostgreSQL, and Celery carries its id."""
