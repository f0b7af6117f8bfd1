"""The policy lab and the health of the memory."""
