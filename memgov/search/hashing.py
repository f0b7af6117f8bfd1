"""Terms as the database knows them."""

from collections.abc import Iterable

from tenants.scope import current_keyring

HASH_BYTES = 4


class TermHashes(dict[str, bytes]):
    """The keyed hash of each term, worked out as it is asked for.

    It differs for each owner, so that nobody can tell which words two subjects share.
    """

    def __init__(self, owner: int) -> None:
        self._owner = owner
        self._keyring = current_keyring()

    def __missing__(self, term: str) -> bytes:
        self[term] = self._keyring.digest("term", f"{self._owner}:{term}", HASH_BYTES)
        return self[term]

    def signature(self, terms: Iterable[str]) -> bytes:
        """Sorted, which hides their order and makes the start a fair sample of a long text."""
        return b"".join(sorted(map(self.__getitem__, terms)))
