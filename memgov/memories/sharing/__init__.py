"""A subject's consent that one agent may read what another remembers of them."""
