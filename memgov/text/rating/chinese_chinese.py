from memgov.text.rating import chinese, signs
from memgov.text.rating.patterns import Language

CHINESE = Language(
    rules=chinese.RULES,
    question=chinese.QUESTION,
    unreal=chinese.UNREAL,
    doubt=chinese.DOUBT,
    signs=signs.SIGNS,
    preference=signs.PREFERENCE,
    task=signs.TASK,
    environment=signs.ENVIRONMENT,
    empty_words=signs.EMPTY_CHARACTERS,
)
