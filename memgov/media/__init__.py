"""Pictures, recordings and documents, kept as encrypted files and read into memories."""
