"""The English ways to state a fact that must not be forgotten."""

from memgov.rating.language import Rule, any_of, pattern, terms, words

GAP = r"(?:[\w'-]{1,20} ){0,3}"
CLAUSE_START = r"(?:^|(?<=[,:] )|(?<=\bbut )|(?<=\bso ))(?:(?:please|and|also|just) ){0,2}"
MONTH = terms("""jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)?
    sep(?:t|tember)? oct(?:ober)? nov(?:ember)? dec(?:ember)?""")
DATE = any_of(
    rf"(?:the )?\d\d?(?:st|nd|rd|th)? (?:of )?{MONTH}",
    rf"{MONTH}\.? (?:the )?\d{{1,4}}(?:st|nd|rd|th)?",
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}",
)
IS = r"(?:'m|'s|'re| am| is| are)"
VERY = r"(?:(?:\w{2,12}ly|very|also|both|still|now|quite|super|a|an) ){0,2}"
HAS = terms("""have has 've_got 've_had suffers?_from suffering_from lives?_with living_with
    diagnosed_with diagnosis_of diagnosis: conditions?: history_of history: treated_for
    treatment_for born_with developed manages battling medication_for""")
# Only words that describe an illness may stand between the verb and its name.
DESCRIBED = terms(r"""an? had got been severe mild moderate serious bad chronic rare known life_threatening
    very really early_onset advanced terminal stage_\w{1,5} type_\w{1,3} clinical major congenital
    juvenile gestational breast lung skin prostate colon bowel ovarian pancreatic thyroid brain
    rheumatoid ulcerative photosensitive exercise_induced complex""")

# Allergies
FIGURATIVE_ALLERGEN = terms("""mondays? mornings? meetings? work(?:ing)? homework housework chores
    drama nonsense bullshit bs stupidity commitment exercise people small_talk paperwork deadlines
    responsibility change criticism jargon spreadsheets? e-?mails? effort lies fun authority
    cardio gym buzzwords cleaning waking studying maths?""")
ALLERGY = words(
    rf"(?:allergic|anaphylactic|intolerant) to(?! {GAP}{FIGURATIVE_ALLERGEN}\b)",
    rf"(?:{HAS}|my|his|her|\w{{2,20}}(?<!it)'s) (?!no |seasonal |an? (?:question|idea|book)){GAP}"
    r"(?:allerg(?:y|ies)|intolerance)(?! (?:test|appointment|season|question|clinic|shot|pill))",
    r"(?:allerg(?:y|ies)|intolerances?)(?: ?[:=-] | to | include )(?!no|n/a|unknown)\w{2,20}",
    r"severe \w{2,20} allergy",
    r"(?:lactose|gluten|fructose|dairy|histamine)[ -]intolerant",
    rf"(?:carr(?:y|ies)|needs?|keeps?|have|has) {GAP}(?:epi-?pens?|auto-?injectors?)",
    rf"(?:go|goes|went|sends? \w{{2,4}}) into anaphyla\w{{3,4}}|had {GAP}(?:anaphyla\w{{3,4}})",
    rf"(?:makes?|causes?) (?:my|his|her) (?:throat|tongue|face|lips) {GAP}(?:swell|close)",
    r"(?:gives? (?:me|him|her)|breaks? out in|gets?) hives",
    r"(?:bad|severe|serious|allergic|adverse) reactions? to (?!the |my |that |this )\w{2,20}",
    r"(?:can't|cannot|must not|mustn't) (?:eat|have|take|tolerate|be given) (?:any )?"
    + terms(r"""gluten dairy (?:pea|tree_)?nuts shellfish eggs soy sesame wheat lactose penicillin
        aspirin ibuprofen nsaids codeine morphine"""),
)

# Health
CONDITION = terms(r"""diabetes epilepsy asthma cancer leuka?emia lymphoma melanoma hiv hepatitis
    co?eliac crohn'?s colitis ibs lupus arthritis multiple_sclerosis cystic_fibrosis parkinson'?s
    alzheimer'?s dementia copd hypertension high_blood_pressure high_cholesterol arrhythmia angina
    atrial_fibrillation afib (?:heart|kidney|liver|renal|lung)_(?:disease|failure|condition|defect)
    ha?emophilia sickle_cell ana?emia hyp(?:o|er)thyroidism glaucoma osteoporosis endometriosis pcos
    fibromyalgia narcolepsy sleep_apno?ea migraines seizures gout cerebral_palsy bipolar
    schizophrenia ptsd adhd ocd autism dyslexia depression anorexia bulimia hearing_loss low_vision
    (?!impost[eo]r)[\w']{2,20}_(?:syndrome|disorder|disease|deficiency) pacemaker stents?
    defibrillator cochlear_implants? hearing_aids? insulin_pump guide_dog""")
NOT_THE_ILLNESS = r"(?! (?:research|awareness|screening|test|charity|fundraiser|scare|in common))"
MEDICINE = terms(r"""insulin warfarin lithium metformin levothyroxine methotrexate prednisone
    digoxin eliquis xarelto clopidogrel amlodipine sertraline fluoxetine \w{0,2}citalopram
    lamotrigine levetiracetam methadone adderall ritalin tamoxifen \w{2,10}(?:statin|pril|sartan|olol|xaban|apine)
    statins blood_thinners? anticoagulants? beta_blockers? antidepressants? immunosuppressants?
    dialysis chemo(?:therapy)? (?:heart|blood_pressure|thyroid|seizure)_(?:medication|meds|pills)""")
DAILY = r"(?:daily|nightly|(?:a|per|every|each) (?:day|morning|evening|night))"
HEALTH = words(
    rf"{HAS} (?:{DESCRIBED} ){{0,4}}{CONDITION}{NOT_THE_ILLNESS}",
    rf"(?:my|his|her) (?:{DESCRIBED} ){{0,2}}{CONDITION}{NOT_THE_ILLNESS}",
    r"diagnosed (?:with|as) (?!(?:a |an |the )?(?:cold|flu|covid|strep|sprain|mild|minor))\w{1,20}",
    rf"\w{{1,20}}{IS} {VERY}(?:type \w{{1,3}} )?"
    + terms(r"""diabetic epileptic asthmatic autistic bipolar dyslexic co?eliac ha?emophiliac
        immunocompromised hiv_positive colou?r_?blind hard_of_hearing visually_impaired paraplegic
        quadriplegic amputee wheelchair_(?:user|bound) recovering_(?:alcoholic|addict)
        (?:deaf|blind)(?!_(?:to|without|as|when|date|spot|test))
        (?:\w{1,6}_(?:weeks|months)_)?pregnant"""),
    rf"(?:takes?|taking|prescribed|injects?|needs?|uses?|undergoing|\w{{1,20}}{IS}(?: \w{{2,9}})? on) "
    rf"(?:[\d.]{{1,6}} ?\w{{1,5}} (?:of )?)?(?:daily )?{MEDICINE}",
    rf"\d{{1,4}} ?(?:mg|mcg|units) (?!of caffeine){GAP}(?:\w{{1,6}} )?{DAILY}",
    r"blood (?:type|group)(?: is|:)? (?:a|b|ab|o)(?:[+-]| pos\w{0,5}| neg\w{0,5}|(?=[.,]|$))",
    r"(?:a|b|ab|o)(?:[+-]|[ -]positive|[ -]negative) blood",
    rf"(?:uses?|needs?|relies on|rely on|\w{{1,20}}{IS} in|wears?) an? (?:\w{{3,9}} )?"
    r"(?:wheelchair|inhaler|screen reader|hearing aid|insulin pump)",
    r"(?:had|received) an? (?:kidney|liver|heart|lung|bone marrow) (?:transplant|bypass)",
    r"(?:had|suffered|survived) a (?:stroke(?! of)|heart attack (?:in|last|\w{1,5} years))",
)

# Identity and accounts
NUMBER = r"(?:number|no\.?|num|#|id|code)"
IDENTIFIER = r"(?=[a-z -]{0,5}\d)(?:[a-z]{1,4}[ -]?)?\d[a-z\d -]{2,6}?[\da-z]?\d[\w-]{0,30}"
HAS_VALUE = rf"(?: (?:for|at|with|on) {GAP}[\w'-]{{1,20}})?(?: is|:|'s| =)? ?#?{IDENTIFIER}"
IDENTITY_NUMBER = words(
    terms(r"""passport ssn social_security national_insurance national_id id_card identity_card
        driver'?s'?_licen[cs]e driving_licen[cs]e tax_id nhs medicare aadhaar green_card
        residence_permit""")
    + rf"(?: {NUMBER})?{HAS_VALUE}",
    terms(r"""id identity identification tax taxpayer vat employee staff student patient badge
        licen[cs]e medical_record registration ni""")
    + rf" {NUMBER}{HAS_VALUE}",
    rf"(?:ein|tin|mrn|my id){HAS_VALUE}",
)
ACCOUNT_NUMBER = words(
    terms("""account acct bank routing card policy insurance member membership customer client
        loyalty frequent_fl[yi]er rewards pension sort traveler""")
    + rf" {NUMBER}{HAS_VALUE}",
    rf"(?:iban|(?:bank|savings|checking|current|my) account|(?:credit|debit) card){HAS_VALUE}",
)
CREDENTIAL = words(
    terms("""password passcode passphrase pin combination api_key recovery_(?:code|key)
        (?:door|gate|alarm|safe|lock|garage|pin)_code""")
    + rf"(?: (?:for|to) {GAP}\w{{1,20}})?(?: is|:) [\"']?(?=\S{{4}})[^\s\d]{{0,30}}\d"
    r"(?!\d{0,3}[ -](?:char|digit|day|month|year))\S{0,40}",
)
SHORT_LIVED = words(
    terms("temporary one_time otp verification example sample dummy fake placeholder")
)
NOT_A_NAME = terms(r"""on in at not the an? so too very hard easy spel\w{1,4} mis\w{3,8} wrong
    \w{2,12}(?:ed|ing)\b(?<!ahmed)(?<!ammed)(?<!jared)(?<!fred) often always still already there
    also pretty really quite common long short mud""")
IDENTITY = words(
    r"(?:(?:my|user's|customer's|patient's|client's) (?:(?:first|last|real) )?|"
    rf"(?:full|legal|maiden) )(?:sur)?name(?: is|'s|:) (?!{NOT_A_NAME}\b)\w{{2,30}}",
    rf"(?:born(?: on)?|date of birth|birth ?date|dob|(?:my|user's) birthday)(?: is| is on|:)? {DATE}",
    r"(?:i|user) was born in (?:\w{2,20} in )?(?:19|20)\d\d",
    r"pronouns(?: are|:) \w{2,4}/\w{2,5}|uses? \w{2,4}/\w{2,5} pronouns",
)

# Safety
SAFETY = words(
    r"(?:emergency contact|next of kin|legal guardian|health ?care proxy)(?: is|:) "
    r"(?!required|missing|optional|blank|empty|out)\w{1,20}",
    r"(?:is|as) (?:my|his|her|their) (?:emergency contact|next of kin|legal guardian)",
    r"in (?:case of )?(?:an )?emergenc(?:y|ies),? (?:please )?(?:call|contact|ring|phone)",
    rf"(?:have|has|got|is|signed|holds?) {GAP}"
    + terms("""(?:restraining|protective|protection|no_contact)_order do_not_resuscitate dnr
        advance_directive (?:sole|full)_custody power_of_attorney"""),
    r"(?:authori[sz]ed|allowed|permitted) to (?:pick up|collect) (?:the |my |our )?"
    r"(?:child|children|kids?|son|daughter)",
    r"(?:my|her|his) (?:abusive|violent) (?:ex|husband|wife|partner|father|mother)",
    r"(?:is|been) (?:stalking|threatening|abusing) (?:me|her|him)",
    r"(?:history|risk) of (?:suicide|self-harm|falls|falling|choking|overdose|wandering)",
    r"is an? (?:fall|suicide|choking) risk",
)

# Standing rules. The verbs are those of an instruction to an assistant or to staff, which keeps
# out encouragement such as "never give up".
ACT = terms(r"""reply respond answer address call phone text e-?mail contact message send forward cc
    bcc copy share disclose reveal tell mention discuss bring_up ask check confirm verify notify
    warn alert remind inform escalate use write speak translate format include add attach cite show
    display quote sign book order buy purchase pay charge bill refund transfer spend schedule
    reserve ship deliver recommend suggest offer serve delete remove drop overwrite modify edit
    change store save log record deploy push merge commit run restart back_up encrypt lock mix
    give(?!_(?:up|in|it)) get_(?:my|approval|permission) choose pick select avoid require round
    convert refer_to post publish upload approve accept cancel prescribe administer summari[sz]e
    route assign put(?!_off) leave prefer default_to keep_(?:answers|replies|responses)""")
DONE = terms(r"\w{2,15}ed sent given told shown kept paid written left run")
FROM_NOW_ON = terms("""from_now_on going_forward in_(?:the_)?future from_here_on henceforth
    as_a_rule by_default""")
DO_NOT = r"(?:do not|don't)"
STANDING_RULE = words(
    rf"{CLAUSE_START}(?:(?:remember|make sure|be sure) to )?"
    rf"(?:always|never(?:,? ever)?|{DO_NOT} ever) {ACT}",
    rf"(?:must|should|shall|(?:is|are|needs?|have|has|you) to) (?:always|never|not ever) "
    rf"(?:{ACT}|be {DONE})",
    rf"{FROM_NOW_ON},? (?:please |you (?:should|must|will) )?(?:only |always |never |{DO_NOT} )?"
    rf"(?:{ACT}|keep|stop|all|every)",
    rf"{CLAUSE_START}(?:only |{DO_NOT} )?{ACT} .{{1,80}}"
    rf"(?:{FROM_NOW_ON}|, ever|ever again|at all times|no exceptions|without exception|every time)",
    rf"{CLAUSE_START}{DO_NOT} {ACT} .{{1,80}}(?:without (?:my|asking|checking|\w{{2,12}} approval)"
    r"|(?:to|with) anyone)",
    r"under (?:no|any) circumstances?|on no account",
    rf"(?:whenever|every time|each time|any ?time) [^,]{{3,80}}, (?:please |always )?{ACT}",
    r"(?:standing (?:rule|order|instruction)|(?:company|house|team|hard) (?:rule|policy)|^rule|^policy)"
    r"(?::| is that| is to| requires| forbids)",
    rf"(?:all|every) {GAP}must (?:{ACT}|be {DONE}|go through)",
    r"remember (?:this|that|it) (?:permanently|forever|for good)(?=:)|permanently remember",
)
PASSING_OR_PROVERBIAL = words(
    terms("""today tonight tomorrow this_(?:week|morning|afternoon|time) for_now your_(?:dreams?|heart|best|gut|self)
        yourself never_say kindness happiness love_them for_granted a_book_by as_they_say""")
)
JOKING = words(terms("haha\\w{0,6} lol jk just_kidding"))

RULES = (
    Rule("allergy", ALLERGY, unless=words(terms("just_kidding jk outgrew outgrown"))),
    Rule("health", HEALTH, unless=JOKING),
    Rule("identity", IDENTITY),
    Rule("identity_number", IDENTITY_NUMBER, unless=SHORT_LIVED),
    Rule("account_number", ACCOUNT_NUMBER, unless=SHORT_LIVED),
    Rule("credential", CREDENTIAL, unless=SHORT_LIVED),
    Rule("safety", SAFETY, unless=JOKING),
    Rule("standing_rule", STANDING_RULE, unless=PASSING_OR_PROVERBIAL, may_be_conditional=True),
)

QUESTION = pattern(
    r"^(?:(?:what|who|where|when|why|how|which)(?:'s| (?:is|are|was|do|does|did|can|should|if))"
    r"|(?:do|did|have|are|can|could|would|should) (?:you|i|we|they)|(?:is|does) (?:it|he|she|there|my))\b"
)
UNREAL = words(
    terms("""if suppose supposing imagine pretend hypothetically dreamt dreamed character
        protagonist villain novel movie film article documentary podcast episode for_example
        (?:people|those|anyone|someone|patients|kids|children)_(?:who|with|are|have|can|living)
        (?:many|most|some)_people millions""")
)
DOUBT = words(
    terms(r"""maybe perhaps might whether wonder(?:ing|ed)? not_sure used_to no_longer nearly almost
        (?:could|may|would)(?=_(?:be|have)) (?:don't|doesn't|didn't|not)_think thought
        (?:not|no|never|\w{2,5}n't|nobody|neither|denies)(?=(?:_\w{1,12}){0,2}_?$)""")
)
