"""The flags that `ingest.repair` raises. They are here because contexts read them."""
