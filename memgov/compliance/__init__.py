"""Erasure and its proof: requests, holds, receipts, the ledger, exports and closing a tenant."""
