"""The optional language model. Whatever goes wrong with it, the built-in path stands."""
