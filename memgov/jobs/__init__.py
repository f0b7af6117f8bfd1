"""Long work. A job is a row in PostgreSQL; Celery carries its id and nothing else."""
