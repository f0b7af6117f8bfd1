from memgov.text.rating import english, english_features
from memgov.text.rating.patterns import Language

ENGLISH = Language(
    rules=english.RULES,
    question=english.QUESTION,
    unreal=english.UNREAL,
    doubt=english.DOUBT,
    signs=english_features.SIGNS,
    preference=english_features.PREFERENCE,
    task=english_features.TASK,
    environment=english_features.ENVIRONMENT,
    empty_words=english_features.EMPTY_WORDS,
)
