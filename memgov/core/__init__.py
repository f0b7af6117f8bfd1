"""What every package uses: errors, input, SQL, storage, logs, jobs, the personal data registry."""
