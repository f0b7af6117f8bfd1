"""From memories to knowledge: facts, conflicts, cards, the graph and an agent's context."""
