"""Terms as the database knows them."""

from collections.abc import Iterable

from tenants.scope import current_keyring

SHORT_BYTES = 4


class TermHashes(dict[str, int]):
    """The keyed hash of each term for one owner, worked out as it is asked for."""

    def __init__(self, owner: int) -> None:
        self._owner = owner
        self._keyring = current_keyring()

    def __missing__(self, term: str) -> int:
        self[term] = self._keyring.token("term", f"{self._owner}:{term}")
        return self[term]

    def short(self, term: str) -> bytes:
        return self[term].to_bytes(8, signed=True)[:SHORT_BYTES]

    def signature(self, terms: Iterable[str]) -> bytes:
        """Sorted, so that the start of it is a fair sample of a long text's terms."""
        return b"".join(sorted(map(self.short, terms)))
