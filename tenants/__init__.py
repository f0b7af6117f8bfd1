"""Who the customers are, and what keeps them apart: the tenant scope, row security and keys."""
