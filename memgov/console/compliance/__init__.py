"""The compliance officer's pages: subjects, requests, receipts, holds and the audit log."""
