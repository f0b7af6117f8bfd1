"""Erasure and its proof: requests, holds, receipts, the ledger, the scrub and exports."""
