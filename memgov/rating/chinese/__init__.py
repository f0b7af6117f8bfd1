from memgov.rating.chinese import rules, signs
from memgov.rating.language import Language

CHINESE = Language(
    rules=rules.RULES,
    question=rules.QUESTION,
    unreal=rules.UNREAL,
    doubt=rules.DOUBT,
    signs=signs.SIGNS,
    preference=signs.PREFERENCE,
    task=signs.TASK,
    environment=signs.ENVIRONMENT,
    empty_words=signs.EMPTY_CHARACTERS,
)
