"""One run of a tenant's policy: `planning` decides, `applying` acts, `running` drives both."""
