"""Reorder the best results with a cross-encoder, which reads the query and a memory together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from memgov.search.embedding.local import MAX_CHARACTERS, in_parallel
from memgov.search.index.arrays import Array
from memgov.search.index.indexing import place_of
from memgov.search.query import Hit, ParsedQuery
from memgov.search.ranking import neighbour_boost, relevance_of
from memgov.text.bert import Bert, Source, loaded_once
from memgov.text.languages import is_english
from memgov.text.tokens import is_question

RERANKER = Source(
    title="reranker",
    repository="cross-encoder/ms-marco-MiniLM-L6-v2",
    revision="233902d25c440f23af6f7d6e94d2946bac0bee0a",
    megabytes=91,
    tokenizer="tokenizer.json",
    setting="MEMGOV_RERANKER_FOLDER",
    output_layers=(6,),
    prefix="bert.",
    head=(
        *("bert.pooler.dense.weight", "bert.pooler.dense.bias"),
        *("classifier.weight", "classifier.bias"),
    ),
)
RERANKED = 40
MAX_TOKENS = 256
# A text whose logit is this far below the best gets 1/e of the best one's lift.
TEMPERATURE = 4
# The best lift, where the first ranking's best score is 1.
LIFT = 2


class Reranker:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer, Truncation

        with RERANKER.loading(folder):
            self._model = Bert(folder)
            self._head = [np.load(folder / f"{name}.npy") for name in RERANKER.head]
            tokenizer = Tokenizer.from_file(folder / RERANKER.tokenizer)
            tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
            self._tokenizer = tokenizer.compile()

    def logit(self, query: str, text: str) -> float:
        """Return how well a text answers a query, from about -11 to 11."""
        tokens = self._tokenizer.encode((query[:MAX_CHARACTERS], text[:MAX_CHARACTERS]))
        [states] = self._model.run(self._model.embed(tokens.ids), tokens.type_ids)
        pooler, pooler_bias, classifier, bias = self._head
        return float((classifier @ np.tanh(pooler @ states[0] + pooler_bias) + bias)[0])


@loaded_once
def reranker() -> Reranker:
    return Reranker(RERANKER.ensure())


def _with_score(hit: Hit, score: float) -> Hit:
    why = hit.explanation
    why = replace(why, factors={**why.factors, "rerank": score / why.score}, score=score)
    return replace(hit, relevance=relevance_of(score), explanation=why)


def _lifts(hits: Sequence[Hit], logits: Sequence[float]) -> Array:
    """Turn logits into lifts of up to 1, with what the model cannot see: neighbours and names."""
    lifts = np.exp((np.array(logits) - max(logits)) / TEMPERATURE)
    places = np.array([place_of(hit.memory) for hit in hits])
    lifts += neighbour_boost(places, np.array([is_question(h.memory.content) for h in hits]), lifts)
    for name in ("speaker", "date"):
        lifts *= [hit.explanation.factors.get(name, 1) for hit in hits]
    scaled: Array = lifts / lifts.max()
    return scaled


def rerank(parsed: ParsedQuery, hits: Sequence[Hit]) -> list[Hit]:
    """Lift the hits that the model takes for answers. Each takes the score of its new place.

    The first ranking keeps a say. The model reads only English, so any other text keeps its place.
    """
    texts = [hit.passage or hit.memory.content for hit in hits[:RERANKED]]
    places = [place for place, text in enumerate(texts) if is_english(text)]
    if len(places) < 2 or parsed.only_names_period or not is_english(parsed.question):
        return list(hits)
    logits = in_parallel(partial(reranker().logit, parsed.question), [texts[p] for p in places])
    scores = np.array([hits[place].explanation.score for place in places])
    lifted = scores / scores.max() + LIFT * _lifts([hits[place] for place in places], logits)
    reranked = list(hits)
    for place, chosen in zip(places, np.argsort(-lifted, kind="stable"), strict=True):
        reranked[place] = _with_score(hits[places[chosen]], hits[place].explanation.score)
    return reranked
