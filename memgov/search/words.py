"""Word lists for the tokeniser, all in folded form: lower case, no accents."""

_ENGLISH = """
a about above after again all also am an and any are aren as at be because been before being below
between both but by can could couldn d did didn do does doesn doing don down during each few for
from further had hadn has hasn have haven having he her here hers herself him himself his how i if
in into is isn it its itself just ll m me might more most must my myself no nor not of off on once
only or other our ours ourselves out over own re s same shall she should shouldn so some such t than
that the their theirs them themselves then there these they this those through to too under until
up us ve very was wasn we were weren what when where which while who whom whose why will with would
wouldn you your yours yourself yourselves
"""
# Only those that are not English words as well.
_EUROPEAN = """
au aux ce cette dans de des du elle en est et il je la le les mon ne nous ou pas qu que quel quelle
qui sur un une vous
auf das dem der ein eine einen er es ich im ist mein meine mit nicht sie und von wie wir wo zu
como cual del di el las los mi para por se su una
"""
STOP_WORDS = frozenset((_ENGLISH + _EUROPEAN).split())

# Particles, pronouns and question words of Chinese and Japanese. Longer ones come first.
UNSPACED_STOP_WORDS = (
    *[
        "为什么",
        "有没有",
        "是不是",
        "是否",
        "请问",
        "如何",
        "哪些",
        "什么",
        "怎么",
        "哪里",
        "哪个",
        "多少",
        "我们",
        "你们",
        "他们",
        "ました",
        "ません",
        "ます",
        "です",
        "でした",
        "ですか",
    ],
    *"的了是在吗呢吧啊和我你他她它这那哪谁をはがの私何",
)

# What a suffix stemmer cannot join: each group is a word and its irregular forms.
_IRREGULAR = """
become became, begin began begun, break broke broken, bring brought, build built, buy bought,
catch caught, child children, choose chose chosen, come came, draw drew drawn, drink drank drunk,
drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found,
fly flew flown, foot feet, forget forgot forgotten, get got gotten, give gave given,
go went gone goes, grow grew grown, hear heard, hide hid hidden, hold held, keep kept,
know knew known, lead led, lend lent, lose lost, make made, man men, mean meant, meet met, pay paid,
ride rode ridden, run ran, say said, see saw seen, seek sought, sell sold, send sent, sit sat,
sing sang sung, sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen,
swim swam swum, take took taken, teach taught, tell told, think thought, throw threw thrown,
tooth teeth, understand understood, wake woke woken, wear wore worn, wife wives, win won,
woman women, write wrote written
"""
BASE_FORMS = {
    form: group[0] for group in map(str.split, _IRREGULAR.split(",")) for form in group[1:]
}

# What their vectors share is what a model gives to any text.
UNRELATED_SENTENCES = (
    "The glacier retreated over two centuries.",
    "Who won the chess tournament?",
    "Whisk three eggs with sugar.",
    "Our invoice was paid late again.",
    "She repairs violins for a living.",
    "Restart the router before calling support.",
    "Penguins huddle to stay warm.",
    "The court dismissed the appeal.",
    "I never learned to whistle.",
    "Is the ferry running on Sunday?",
    "Copper conducts heat well.",
    "His grandmother knits red scarves.",
    "The novel ends in a shipwreck.",
    "Take one tablet after meals.",
    "Interest rates rose slightly.",
    "We painted the fence green.",
    "Saturn has dozens of moons.",
    "The striker missed a penalty.",
    "Tulips need a cold winter.",
    "How do you prove this theorem?",
    "Voters queued outside the school.",
    "My tyre went flat near the bridge.",
    "The monks brewed their own beer.",
    "Thanks, that made me laugh!",
    "A compiler checks the types.",
    "Heavy fog closed the airport.",
    "They got engaged last spring.",
    "The pharaoh was buried with gold.",
    "Prefers tea without milk.",
    "This jacket is too tight.",
    "Bees found the lavender.",
    "The landlord raised the rent.",
)

# Beside a date, these ask for all that was said then.
RECOUNTING = "happen discuss talk chat say tell mention 发生 聊 说 讨论 做"
# These frame a reminder, and say nothing of what was forgotten.
REMINDING = "forget remember tell say mention already 忘 忘记 记得 告诉 说过"
