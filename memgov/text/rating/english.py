"""The English rules for facts that must not be forgotten."""

from memgov.text.rating import english_features
from memgov.text.rating.english_features import (
    ACT,
    AID,
    ALLERGEN,
    CONDITION,
    DATE,
    GAP,
    IS,
    MEDICINE,
    WEEKDAY,
)
from memgov.text.rating.patterns import Language, Pattern, Rule, any_of, pattern, terms, words

# The English ways to state a fact that must not be forgotten.

JOKING = words(terms(r"just_kidding jk only_joking"))
NOT_A_PERSON = terms("""
    laptop computer phone car printer code app server wallet oven router team company plants? office
""")
FIGURATIVE = words(
    JOKING.pattern,
    rf"(?:my|the|this|our|that) {NOT_A_PERSON} (?:is|has|seems|must|suffers)",
    terms("""
        a_(?:bad_)?case_of post_\\w{3,9}_depression outgrew outgrown (?:was|came_back)_negative
        ruled_out false_alarm
    """),
)
# "Cancer research" and "allergy season" are about the subject, not about a patient.
AS_A_TOPIC = (
    "(?! "
    + terms("""
        research\\w{0,3} awareness screening tests? testing charity fundraiser scare ward
        cent(?:er|re) clinic unit season questions? appointment info\\w{0,7} labels? policy friendly
        ramps? prices? rates? statistics nurse specialist society foundation walk drugs? campaign
        conference exam lecture course project study patients tennis basketball funds? hospital
        trust association month week support in_common
    """)
    + r"\b)"
)

# Allergies
FIGURATIVE_ALLERGEN = terms(rf"""
    {WEEKDAY}s? mornings? meetings? \w{{0,5}}work chores drama nonsense bullshit bs stupidity
    commitment exercise people small_talk deadlines responsibility change criticism jargon
    spreadsheets? e_?mails? effort lies fun authority cardio gym buzzwords maths? ideas? excuses
    politics negativity early \w{{3,10}}(?:ness|tion|ism)(?<!medication)(?<!lotion)
    (?!sting)\w{{2,10}}ing(?!_(?:agent|powder|liquid|oil))
""")
HAS = terms("""
    have has having had(?=_\\w{3,12}_(?:since|for|all)) got (?<!you_)gets? experiences? prone_to
    suffers?
    suffering lives?_with living_with diagnosed diagnosis:? conditions?: history:? treated
    treatment_for born_with developed manages? managing battling fighting struggles?_with
    deals?_with survived remission_from positive_for due_to because_of
    (?:meds|medication|medicine|pills|tablets)_for
""")
OWNS = r"(?:my|his|her|\w{2,20}'s(?<!\bit's)(?<!that's)(?<!here's))"
# The words between a verb and an illness may describe it, but not negate it or change the subject.
DESCRIBED = (
    r"(?:(?!"
    + terms("no not never about on to in at for that who which is are was read heard seen studied")
    + r" )[\w'-]{1,20},? ){0,4}"
)
ALLERGY = words(
    rf"(?:allergic|anaphylactic|intolerant) to(?! (?:\w{{1,12}} )?{FIGURATIVE_ALLERGEN}\b)",
    r"(?:allergic|anaphylactic)(?=[.,!;)]|$| and )",
    rf"(?:{HAS}|{OWNS}) {DESCRIBED}(?<!seasonal )(?:allerg(?:y|ies)|intolerances?){AS_A_TOPIC}"
    r"(?! (?:are|is) (?:acting|playing|bad|killing))",
    r"(?:allerg(?:y|ies)|intolerances?)(?: ?[:=-] | to | include | alert)(?!no|n/a"
    r"|unknown)\w{0,20}",
    rf"(?:^|severe |serious |known ){ALLERGEN} allergy{AS_A_TOPIC}(?! (?:is|can|affects)\b)",
    rf"{ALLERGEN}[ -](?:intolerant|allergic)",
    rf"(?:carr(?:y|ies)|needs?|keeps?|have|has|{OWNS}) {GAP}(?:epi[ -]?pens?|auto-?injectors?)",
    rf"(?:into|had|gets?|me|him|her) {GAP}anaphyla\w{{3,4}}",
    rf"(?:my|his|her) (?:throat|airways?) {GAP}(?:swell|clos)\w{{0,3}}",
)
REACTION = words(
    terms("""
        hives rash swells? swelling reactions? reacts?_badly can't_breathe kill_(?:me|him|her)
        (?:me|him|her)_in_(?:the_)?(?:hospital|er) (?:me|him|her)_(?:\\w{4,9}_)?(?:ill|sick)
        (?:can't|cannot|must_not|mustn't|can_never)_(?:eat|have|take|tolerate|digest|be_given)
    """)
)
PERSONAL_ALLERGEN = words(rf"(?!cats?\b|dogs?\b|food|drug){ALLERGEN}")

# Health
VERY = r"(?:(?:\w{2,12}ly|very|also|both|still|now|quite|an?|type \w{1,3}) ){0,3}"
DAILY = r"(?:daily|nightly|for life|(?:a|per|every|each) (?:day|morning|evening|night))"
HEALTH = words(
    rf"{HAS} (?:with |from |of )?{DESCRIBED}{CONDITION}{AS_A_TOPIC}",
    rf"{OWNS} (?:\w{{1,12}} ){{0,2}}{CONDITION}{AS_A_TOPIC}",
    rf"{CONDITION}(?:,| \w{{1,6}})? (?:since|diagnosed|survivor|in remission)",
    r"diagnosed (?:with|as) (?!(?:an? |the )?(?:cold|flu|covid|strep|sprain|mild|minor))\w{1,20}",
    rf"(?:\w{{1,20}}{IS} |^|as an? |being ){VERY}"
    + terms(r"""
        (?:pre_?)?diabetic epileptic asthmatic autistic bipolar dyslexic co?eliac ha?emophiliac
        ana?emic immuno\w{6,11} hiv_positive colou?r_?blind hard_of_hearing \w{5,8}_impaired
        \w{4,6}plegic paraly[sz]ed_from amputee wheelchair_(?:user|bound) insulin_dependent
        recovering_(?:alcoholic|addict) in_remission non_?verbal partially_sighted
        on_the_(?:autism_)?spectrum (?:\w{1,6}_(?:weeks|months)_)?pregnant(?!_women)
        (?:deaf|blind)(?!_(?:to|without|as|when|date|spot|test|luck|people))
    """)
    + AS_A_TOPIC,
    r"(?:takes?|taking|prescribed|injects?|needs?|uses?|undergoing|started|gets?|on|my|his|her) "
    rf"{DESCRIBED}{MEDICINE}(?<!april){AS_A_TOPIC}",
    rf"\d{{1,4}} ?(?:mg|mcg|units|iu) (?!of caffeine){GAP}(?:\w{{1,6}} )?{DAILY}",
    rf"(?:medication|meds|pills|tablets|injections?) {GAP}{DAILY}|medications?: (?!no)\w{{2,20}}",
    r"blood (?:type|group)(?: is|:|'s)? (?:a|b|ab|o)(?:[+-]| (?:rh|pos|neg)\w{0,5}|(?=[.,]|$))",
    r"(?:i'm|am|is|has|have) (?:type )?(?:a|b|ab|o)(?:[+-]|[ -]positive|[ -]negative)"
    r"(?= blood|[.,]|$)",
    rf"(?:uses?|needs?|rel(?:y|ies) on|in|wears?|have|has|got|with|{OWNS}) (?:an? )?"
    rf"(?:\w{{3,9}} )?{AID}{AS_A_TOPIC}",
    rf"(?:had|received|underwent) {GAP}(?:(?<!hair )transplant|bypass|open-heart|mastectomy)",
    r"(?:had|suffered|survived) (?:an?|two) (?:stroke(?! of)|heart attack (?:in|last"
    r"|\w{1,5} years))",
    r"sober (?:for|since)|(?:years|months) sober",
)

# Identity and accounts.
LONG_NUMBER = any_of(
    r"(?<![\d$€£,.])(?!\d{4}-\d\d-\d\d\b|(?:19|20)\d\d-(?:19|20)\d\d\b)\d(?:[ -]?\d){4,30}"
    r"(?!\d| ?(?:usd|eur|gbp|people|(?!is|was|as|expires)[a-z]{2,15}s)\b)",
    r"\b(?=[a-z-]{0,8}\d[a-z-]{0,8}\d[a-z-]{0,8}\d)[a-z]{1,8}-?\d[a-z\d-]{2,30}",
    r"(?:\b(?:number|no\.|id)(?: is|:)?|ends in|ending in) #?\d{4}\b",
)
NUMBER = r"(?:number|no\.?|num|#|id|code)"
IDENTITY_LABEL = any_of(
    terms(r"""
        passport ssn social_security national_insurance national_id id_card identity_card
        driv(?:er'?s'?|ing)_licen[cs]e nhs medicare medicaid aadhaar green_card residence_permit ein
        i?tin mrn utr nino vat my_id
    """),
    terms("""
        id identity identification tax tax_file taxpayer employee staff student patient badge visa
        licen[cs]e record registration ni insurance personnel
    """)
    + rf" {NUMBER}",
)
SOCIAL_SECURITY_NUMBER = words(r"(?<!-)\d{3}-\d\d-\d{4}(?![\d-])")
ACCOUNT_LABEL = any_of(
    terms("""
        account acct a/c iban routing sort_code card visa mastercard amex policy membership loyalty
        frequent_fl[yi]er pension checking savings mortgage
    """),
    rf"(?:member|customer|client|rewards|traveler|subscriber) {NUMBER}",
)
SHORT_LIVED = words(
    terms("""
        temporary one_time otp verification example sample dummy fake placeholder test error ticket
        tracking gift_card graphics (?:order|invoice|case|booking)_(?:number|no|#?\\d{1,20}) balance
        charged (?:call|phone|ring)_(?:\\w{2,8}_){0,4}\\d{1,20}
    """)
)
CREDENTIAL = words(
    terms("""
        password passcode passphrase pin combination api_key recovery_(?:code|key)
        (?:door|gate|alarm|safe|lock|lockbox|garage|pin|access|entry)_code
        code_(?:for|to)_(?:the|my|our)_(?:\\w{3,9}_)?(?:door|gate|alarm|safe|lockbox|garage)
    """)
    + rf"(?: (?:for|to) {GAP}\w{{1,20}})?(?: is|:| =)? [\"']?(?=[^\s,]{{4}})[^\s\d]{{0,30}}\d"
    r"(?!\d{0,3}[ -](?:char|digit|day|month|year|time))\S{0,40}",
)
NOT_A_NAME = terms(r"""
    on in at not the an? so too very hard easy spel\w{1,4} mis\w{3,8} wrong often always still
    already there also pretty really quite common long short mud required optional
    \w{3,12}(?:ed|ing)(?<!ahmed)(?<!ammed)(?<!jared)(?<!fred)
""")
IDENTITY = words(
    r"(?:(?:my|user's|customer's|patient's|client's) (?:(?:first|last|real|family) )?|"
    rf"(?:full|legal|maiden|preferred) )(?:sur)?name(?: is|'s|:) (?!{NOT_A_NAME}\b)\w{{2,30}}",
    r"(?:^born|(?:i|he|she|user|patient|customer|son|daughter) was born)(?: in \w{2,20})?"
    rf"(?: on|:)? (?:{DATE}|in (?:\w{{3,9}} )?(?:19|20)\d\d)",
    rf"(?:date of birth|birth ?date|dob|(?:my|user's) birthday)(?: is| is on|:|'s)? {DATE}",
    r"pronouns(?: are|:) \w{2,4}/\w{2,5}|(?:he/him|she/her|they/them)",
    r"(?:i'm|i am|is) an? \w{2,12} citizen|(?:nationality|citizenship)(?: is|:) \w{2,20}",
)

# Safety
GUARDIAN = terms("emergency_contact next_of_kin legal_guardian (?:health_?care|medical)_proxy")
SAFETY = words(
    rf"{GUARDIAN}(?: is|:| -) (?!required|missing|optional|blank|empty|out)\w{{1,20}}",
    rf"(?:is|as) (?:my|his|her|their) {GUARDIAN}",
    rf"(?:have|has|got|is|there's|signed|holds?) {GAP}"
    + terms("""
        (?:restraining|protective|protection|no_contact|court)_order do_not_resuscitate dnr
        advance_directive living_will (?:sole|full)_custody power_of_attorney
    """),
    r"(?:authori[sz]ed|allowed|permitted|may|only \w{2,15} can)(?: to)? "
    r"(?:pick up|collect|pick \w{2,12} up) (?:(?:the |my |our )?(?:child|children|kids?|son"
    r"|daughter)"
    r"|(?:\w{2,12} )?from (?:school|nursery|daycare))",
    r"(?:not allowed|must not be|mustn't be|must not come|banned from coming) (?:anywhere )?near",
    r"(?:must not|mustn't|must never|can't|cannot) (?:know|find out|learn) (?:where (?:i|we"
    r"|she) live"
    r"|(?:my|our|her) (?:new )?address)",
    r"(?:my|her|his) (?:abusive|violent) \w{2,10}|(?:ex|husband|partner) (?:is|was) (?:abusive"
    r"|violent)",
    r"(?:is|been) (?:stalking|threatening|abusing) (?:me|her|him)|(?:have|has) a stalker",
    r"(?:history|risk) of (?:suicid\w{1,2}|self-harm|falls|falling|choking|overdose|wandering)",
    r"is an? (?:fall|suicide|choking) risk",
    r"(?:can't|cannot|must not|mustn't) be left (?:alone|unattended|unsupervised)",
    r"(?:refuses?|no|not accept) blood transfusions?",
)
EMERGENCY_PLAN = words(
    r"(?:emergenc(?:y|ies)|(?:any|some)thing happens to me|if (?:i|he|she) "
    r"(?:collapse|faint|pass(?:es)? out|stop|ha(?:ve|s) a seizure)s?)"
    r"[^.]{0,25}? (?:call|contact|ring|phone|notify|give)",
)

# Standing rules
COMMAND = (
    r"(?:^|(?<=[,:] )|(?<=\bbut )|(?<=\bso )|(?<=\band )|(?<=please ))"
    r"(?:(?:please|also|just) ){0,2}"
)
DONE = terms(r"\w{2,15}ed sent given told shown kept paid written left run made put in go")
FROM_NOW_ON = terms("""
    from_now_on (?:going|moving)_forward in_future for_(?:all_)?future from_here_on henceforth
    from_(?:today|this_point)_on(?:wards?)? as_a_rule by_default
""")
WITHOUT_FAIL = terms("""
    ever(?:_again)?(?=[.!]|$) at_all_times no_exceptions? without_(?:exception|fail) every_time
    no_matter_what always(?=[.!]|$) permanently in_the_future
""")
DO_NOT = r"(?:do not|don't)"
MUST = r"(?:must|shall|should|(?:needs?|have|has|is|are) to)"
PRIVATE = terms("""
    number address e_?mail data details information location records? salary diagnosis password name
    photos? history
""")
STANDING_RULE = words(
    rf"{COMMAND}(?:(?:remember|make sure|be sure) (?:to|you) |we )?"
    rf"(?:always|never(?:,? ever)?|{DO_NOT} ever|only ever) {ACT}",
    rf"(?:{MUST}|you to|(?:wants|asked|prefers) (?:us |me )?to|rather you) "
    rf"(?:always|never|not ever) (?:{ACT}|be {DONE})|never wants? (?:to be {DONE}|you to)",
    rf"{FROM_NOW_ON}(?: \w{{2,15}})?,? (?:please |(?:you|we) (?:should |must |will )?|i (?:want"
    rf"|need|'d like) (?:you to )?)?"
    rf"(?:only |always |never |{DO_NOT} )?(?:{ACT}|keep|stop|all|every|no)",
    rf"{FROM_NOW_ON},? i(?:'d like|'d prefer| would like| want| need| expect) (?!to\b)\w{{1,20}}",
    rf"{COMMAND}{DO_NOT} (?:contact|call|phone|text|e-?mail|message) (?:me|us|him|her) "
    r"(?:by|via|at work|at home|during|outside)",
    rf"{COMMAND}(?:only |{DO_NOT} )?{ACT} .{{1,80}}(?:{FROM_NOW_ON}|{WITHOUT_FAIL})",
    rf"(?:^no|{MUST}) .{{1,80}}(?:, ever|no exceptions?|without exception|at all times"
    rf"|{FROM_NOW_ON})",
    rf"(?:{COMMAND}{DO_NOT}|must not|mustn't|may not|not allowed to) (?:{ACT}|be {DONE}) .{{0,80}}"
    rf"(?:without (?:my|asking|checking|(?:\w{{2,12}} )?(?:approval|consent|permission))|unless"
    rf"|(?:to|with) (?:anyone|anybody|third)|(?:after|before) \d|on (?:weekends|{WEEKDAY}s)"
    rf"|any ?more)",
    rf"{DO_NOT} (?:give out|share|disclose|reveal|store|sell|publish) {GAP}{PRIVATE}",
    rf"{COMMAND}only {ACT} (?:me|us|from|in|with|on|by)",
    r"under (?:no|any) circumstances?|on no account|strictly (?:forbidden|prohibited)",
    rf"(?:whenever|every time|each time|any ?time|before (?:you|any|every)|when you) [^,]{{3,80}}, "
    rf"(?:please |always )?{ACT}",
    rf"{COMMAND}{ACT} (?:me|us|with me) (?:first )?(?:before (?:you|any|every|\w{{2,12}}ing)"
    rf"|whenever)",
    r"(?:standing (?:rule|order|instruction)|(?:company|house|team|hard|our|firm) (?:rule|policy)"
    r"|^rule|^policy)(?::| is that| is to| is never| requires| forbids)",
    rf"(?:^|(?<=[,:] ))(?:all|every|any) [^,]{{1,50}} (?:{MUST} (?:{ACT}|be {DONE}|go|have)"
    r"|(?:requires?|needs?) [^,]{0,25}(?:approval|sign-off|review))",
    r"(?:nobody|no one) (?:may|is allowed to|is to)",
    r"remember (?:this|that|it) (?:permanently|forever|for good)(?=:)|permanently remember",
)
PASSING_OR_PROVERBIAL = words(
    terms(rf"""
        today(?!_on) tonight tomorrow this_(?:week|morning|afternoon|time) for_now by_{WEEKDAY}
        your_(?:dreams?|heart|best|gut|self|passions?|all|voice|story|light|head) yourself never_say
        kindness happiness joy hope love_them for_granted as_they_say the_odds in_life a_smile
        who_you_are blessings a_chance judge best_foot never_too
    """)
)


def labelled_number(label: str) -> Pattern:
    """A long number soon after its label, or one that "is my" label."""
    not_an_amount = r"(?!.{0,25}\b(?:has|had|holds|of|about|costs?|covers|worth|limit|reached) \d)"
    return pattern(
        rf"\b{label}(?![a-z]){not_an_amount}\D{{0,35}}?(?:\d\d ){{0,2}}{LONG_NUMBER}",
        rf"{LONG_NUMBER} is (?:my|the|his|her|our) {GAP}{label}\b",
    )


RULES = (
    Rule("allergy", ALLERGY, unless=FIGURATIVE),
    Rule("allergy", REACTION, needs=PERSONAL_ALLERGEN, unless=JOKING),
    Rule("health", HEALTH, unless=FIGURATIVE),
    Rule("identity", IDENTITY),
    Rule("identity_number", labelled_number(IDENTITY_LABEL), unless=SHORT_LIVED, has_digit=True),
    Rule("account_number", labelled_number(ACCOUNT_LABEL), unless=SHORT_LIVED, has_digit=True),
    Rule("identity_number", SOCIAL_SECURITY_NUMBER, unless=SHORT_LIVED, has_digit=True),
    Rule("credential", CREDENTIAL, unless=SHORT_LIVED, has_digit=True),
    Rule("safety", SAFETY, unless=JOKING),
    Rule("safety", EMERGENCY_PLAN, may_be_conditional=True),
    Rule("standing_rule", STANDING_RULE, unless=PASSING_OR_PROVERBIAL, may_be_conditional=True),
)

QUESTION = pattern(
    r"^(?:what|who|where|when|why|how|which)(?:'s| (?:is|are|was|do|does|did|can|should|if|to))\b",
    r"^(?:do|did|have|are|can|could|would|should) (?:you|i|we|they)\b",
    r"^(?:is|does) (?:it|he|she|there|my)\b",
)
UNREAL = words(
    terms("""
        if(?!_you_(?:didn't|must)) suppose supposing imagine pretend hypothetically dreamt dreamed
        character protagonist hero villain novel movie film article documentary podcast episode
        for_example can_cause may_cause millions (?:many|most|some)_(?:people|kids|children|adults)
        (?:people|those|anyone|someone|patients|kids|children|adults)_(?:who|with|are|have|can|living)
    """)
)
DOUBT = words(
    terms(r"""
        maybe perhaps might whether wonder(?:ing|ed)? not_sure used_to no_longer nearly almost
        (?:could|may|would|will)(?=_(?:be|have|give)|_$) (?:don't|doesn't|didn't|not)_think thought
        (?:worried|afraid|scared)_(?:i|he|she|that) hope feels?_like
    """),
    r"(?:not|no|never|(?:do|does|did|is|are|was|has|have)n't|nobody|neither|denies)"
    r"(?=(?: (?!and)\w{1,12}){0,2} ?$)",
)


ENGLISH = Language(
    rules=RULES,
    question=QUESTION,
    unreal=UNREAL,
    doubt=DOUBT,
    features=english_features.FEATURES,
    preference=english_features.PREFERENCE,
    task=english_features.TASK,
    environment=english_features.ENVIRONMENT,
    empty_words=english_features.EMPTY_WORDS,
)
