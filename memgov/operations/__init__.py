"""What an operator runs: separate processes, the doctor, key rotation and pruning."""
