"""What an operator runs: the commands, local servers, backups, key rotation and the doctor."""
