"""A tenant's `history`, lived again under a policy (`sweeping`) and under `baselines`."""
