from memgov.memories.models import Memory
from memgov.search.index.keywords import containing_words
from tests.search.support import EVERYDAY, store


def test_a_list_is_filtered_by_all_of_some_words_across_subjects_and_states(acme):
    store(acme, [*EVERYDAY, "Sold the cello"])
    acme.act(store(acme, ["Played the cello as a child"], subject="bo")[0], "archive")
    with acme.scope():
        found = {memory.content for memory in Memory.objects.filter(containing_words("play cello"))}
        assert not Memory.objects.filter(containing_words("?")).exists()
    assert found == {"Plays the cello on Sundays", "Played the cello as a child"}
