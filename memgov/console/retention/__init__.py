"""The review queue, backups and sweeps."""
