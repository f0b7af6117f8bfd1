"""Finding, reading, writing and importing memories."""
