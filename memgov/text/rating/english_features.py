"""English word lists, the model's features, and the wording of each time-to-live class."""

from memgov.text.rating.patterns import any_of, terms, words

# Word lists and fragments that the English patterns share.

GAP = r"(?:[\w'-]{1,20} ){0,3}"
IS = r"(?:'m|'s|'re| am| is| are)"
MONTH = terms("""
    jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? sep(?:t|tember)?
    oct(?:ober)? nov(?:ember)? dec(?:ember)?
""")
WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
DATE = any_of(
    rf"(?:the )?\d\d?(?:st|nd|rd|th)? (?:of )?{MONTH}",
    rf"{MONTH}\.? (?:the )?\d{{1,4}}(?:st|nd|rd|th)?",
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}",
)
ALLERGEN = terms(r"""
    \w{0,6}nuts? almonds? cashews? shellfish seafood fish shrimps? prawns? crab eggs? milk dairy
    lactose gluten wheat soya? sesame mustard celery kiwis? strawberr(?:y|ies) sul[fp]h?ites latex
    bees? wasps? stings? pollen dust mou?ld cats? dogs? nickel iodine contrast \w{1,8}cillin sulfa
    antibiotics aspirin ibuprofen nsaids codeine morphine opioids ana?esthe\w{3,4} food drug
""")
CONDITION = terms(r"""
    diabetes t[12]d epilepsy asthma cancer tumou?r \w{2,9}(?:homa|noma|coma) hiv aids(?!_\w)
    co?eliac (?:crohn|parkinson|alzheimer|addison|hashimoto|huntington|tourette|asperger)'?s
    (?:raynaud|meniere|cushing)'?s ibs ibd lupus
    ms(?![.\w])(?!_(?:office|word|teams|excel|in|degree)) als copd ckd gerd dementia hypertension
    (?:high|low)_blood_pressure high_cholesterol angina arrhythmia fibrillation a_?fib murmur
    aneurysm ha?emophilia sickle_cell \w{2,10}a?emia(?<!academia)
    (?:heart|kidney|liver|renal|lung|thyroid|spinal|spinal_cord|brain)_(?:failure|condition|defect|problems?|injury)
    (?:arthr|col|hepat|pancreat|spondyl|dermat)itis (?:osteo|rheumatoid_)arthritis
    (?:scler|fibr|osteopor|endometri|cirrh|scoli|sten|thromb|psych|tubercul)osis
    (?:neuro|myo|cardiomyo|retino)pathy \w{3,6}plegia dystrophy palsy hyp(?:o|er)thyroidism
    (?:under|over)active_thyroid pcos fibromyalgia narcolepsy apno?ea migraines seizures gout eczema
    psoriasis emphysema tinnitus vertigo bipolar schizophrenia ptsd adhd ocd autism dyslexia
    depression panic_attacks anorexia bulimia long_covid chronic_\w{3,12} (?:hearing|sight)_loss
    low_vision macular_degeneration disability \w{3,8}_impairment
    (?<!impost[eo]r.)(?:syndrome|disorder|disease|deficiency)
""")
AID = terms(r"""
    pacemaker stents? defibrillator (?:cochlear|metal)_implants? hearing_aids? insulin_pump stoma
    (?:guide|service|assistance)_dog wheelchair inhaler screen_reader prosthe(?:sis|tic) cpap
    (?:artificial|mechanical)_(?:\w{3,6}_)?(?:valve|hip|knee|leg|limb) mobility_scooter
    (?:one|only_one)_(?:kidney|lung) feeding_tube white_cane
""")
MEDICINE = terms(r"""
    insulin warfarin coumadin heparin lithium metformin \w{0,4}thyroxine synthroid methotrexate
    predniso\w{2,4} hydrocortisone digoxin eliquis xarelto plavix clopidogrel lipitor sertraline
    zoloft prozac lexapro wellbutrin bupropion \w{0,2}citalopram lamotrigine lamictal keppra
    levetiracetam valproate gabapentin methadone suboxone adderall ritalin vyvanse tamoxifen humira
    ozempic tacrolimus ventolin albuterol salbutamol furosemide statins ssris? maois? hrt
    \w{2,10}(?:statin|pril|sartan|olol|xaban|apine|epine|dipine|oxetine|azepam|umab|imab|glutide|prazole)
    blood_thinners? anticoagulants? beta_blockers? anti_?(?:depressant|psychotic|retroviral)s?
    immunosuppressants? dialysis chemo(?:therapy)? radiotherapy
    (?:heart|blood_pressure|thyroid|seizure)_(?:medication|medicine|meds|pills|tablets)
""")
# What an assistant or staff are told to do. Encouragement ("never give up") uses other verbs.
ACT = terms(r"""
    reply respond answer address call phone ring text e_?mail contact message send forward b?cc copy
    share disclose reveal expose leak tell mention discuss bring_up ask (?:double_)?check confirm
    verify validate notify warn alert remind inform flag escalate report use write speak translate
    spell format include exclude add attach cite show display list print quote sign book order buy
    purchase sell pay charge bill invoice refund transfer wire spend schedule reserve ship deliver
    recommend suggest offer serve feed delete remove drop overwrite modify edit change store save
    log record deploy (?:force_)?push merge commit run execute install restart reboot back_up
    encrypt lock unlock mix give(?!_(?:up|in|it)) hand_(?:out|over) pass_on choose pick
    get_(?:my|\w{2,12}_approval|approval|permission|consent|written|sign) select avoid require round
    convert refer post publish upload approve accept reject decline cancel prescribe administer
    summari[sz]e route assign put(?!_off) leave prefer default_to provide explain greet cook set
    keep_(?:my|the|all|it|answers|replies|responses) disable enable grant obtain request review test
    promise assume guess suppress override bypass skip(?!_a_beat) touch wear sort label tag redact
    mask rotate renew loop_in consult disturb (?:start|end|begin)_(?:with|each|every|your)
    let_me_know talk_(?:to_me|about)
""")


# English: the signs that the model weighs, and the wording of each time-to-live class.

PERIOD = rf"(?:week(?:end)?|month|year|night|summer|winter|spring|fall|autumn|quarter|{WEEKDAY})"
SOMEONE = r"(?:i|we|he|she|they|user|customer|client)"
OFTEN = r"(?:(?:\w{2,12}ly|also|always|just|still|do|much) )?"

TASTE = words(
    rf"{SOMEONE} {OFTEN}(?:(?:don't|doesn't|do not|does not) )?(?:like|love|enjoy|hate|adore)s? "
    r"(?!(?:it|that|this|you|your|how|what|the way|the idea|to hear|hearing|those"
    r"|these)\b)\w{1,20}",
    terms("""
        prefers? preferred preferences? favou?rite dislikes? can't_stand
        (?:don't|doesn't|never)_(?:eat|drink|smoke)s? fan_of passionate_about hobby hobbies
    """),
    r"(?<!the )(?:likes|loves|hates|enjoys) (?!it\b|that\b|you\b)\w{1,20}",
)
BIOGRAPHY = words(
    terms("""
        (?:i|we)_live_in lives_in grew_up born_in originally_from native_(?:language|speaker)
        (?:i|we)_work_(?:as|at|for) works_(?:as|at|for) speaks i_speak vegetarian vegan kosher halal
        left_handed my_(?:job|hometown|degree|major|nickname|home_address) years_old
        call_me(?=_\\w{2,12}\\W?$)
    """),
    rf"\w{{1,20}}{IS} (?:married|single|divorced|widowed|retired|muslim|jewish|catholic|hindu)",
    r"i(?:'m| am) from",
    rf"\w{{1,20}}{IS} an? (?:\w{{2,15}} )?"
    + terms("""
        nurse doctor teacher engineer developer lawyer student designer accountant manager writer
        chef scientist analyst pilot driver architect
    """),
    rf"{SOMEONE} ha(?:ve|s) (?:an?|one|two|three|four|\d) (?:\w{{2,12}} )?"
    + terms("kids? child children sons? daughters? dogs? cats? brothers? sisters?"),
)
HABIT = words(
    rf"(?:every|each) (?:day|morning|evening|{PERIOD})|{WEEKDAY}s",
    terms("usually regularly daily weekly routine (?:once|twice|times)_a_(?:day|week|month|year)"),
)

FEATURES = {
    "greeting": words(
        terms("""
            hi hello hey bye goodbye thanks thank_you good_(?:morning|night|luck) see_you take_care
            talk_(?:soon|later) you're_welcome no_problem no_worries cheers sorry
        """)
    ),
    "reaction": words(
        terms("""
            wow oh ok okay yeah yep sure haha lol hmm cool awesome amazing great nice glad congrats
            congratulations sounds totally absolutely definitely agreed? exactly
        """)
    ),
    "addresses_listener": words(terms("you your yours yourself")),
    "first_person": words(terms("i my we our me user customer client")),
    "date": words(
        DATE,
        r"(?:19|20)\d\d",
        terms("""
            january february april june july august september october november december
            in_(?:may|march)
        """),
    ),
    "relative_date": words(
        rf"(?:last|next|this|past) {PERIOD}|{WEEKDAY}",
        terms("yesterday tomorrow ago recently the_other_day"),
    ),
    "duration": words(
        r"(?:\d{1,3}|an?|one|two|three|four|five|six|seven|eight|nine|ten|few) (?:year|month"
        r"|week)s?",
        r"since (?:i|we|he|she) (?:was|were)|as a (?:kid|child)",
    ),
    "momentary": words(
        terms("right_now at_the_moment today tonight brb for_now a_(?:sec|second|minute|moment)")
    ),
    "deadline": words(
        terms("""
            deadline due expires? expiry renew(?:s|al)? appointment scheduled booked lease contract
            birthday anniversary
        """)
    ),
    "contact": words(
        r"\w@[\w-]{1,40}\.\w{2,10}|\d{3}[ -]\d{3,4}(?:[ -]\d{4})?",
        rf"\d{{1,5}} {GAP}(?:street|st|road|rd|avenue|ave|lane|drive)",
        terms("(?:phone|mobile)_number address_is"),
    ),
    "taste": TASTE,
    "biography": BIOGRAPHY,
    "habit": HABIT,
    "relationship": words(
        terms("""
            wife husband partner sons? daughters? kids? children mother father mom mum dad parents
            sisters? brothers? grand(?:ma|pa|mother|father) aunt uncle cousin fianc[eé]e? girlfriend
            boyfriend boss manager colleague neighbou?r dogs? cats? puppy kitten my_friends?
        """)
    ),
    "life_event": words(
        terms("""
            married engaged wedding divorced? moved moving_to graduated promoted promotion hired
            fired laid_off quit retired adopted passed_away died new_(?:job|house|home|baby|car)
            lost_my started joined enrolled signed_up launched opened won bought founded
        """)
    ),
    "event": words(
        r"(?:i|we|he|she|they)(?:'ve| have| had)? (?:(?:just|also|finally|recently|even) )?"
        + terms(r"""
            \w{2,12}(?<!e)ed went took got made saw met had ran read wrote found gave began did been
        """),
        terms("went_to took visited attended"),
    ),
    "plan": words(
        terms("""
            plan(?:s|ning)? going_to decided agreed_to goal aims?_to wants?_to hoping_to intends?
            saving_(?:up|for) thinking_(?:of|about) training_for working_on
        """)
    ),
    "wellbeing": words(
        terms(r"""
            allerg\w{1,3} doctor surgery hospital injur\w{1,3} therapy therapist medication
            diagnos\w{2,3} diet physio\w{0,7} pain
        """)
    ),
    "instruction": words(
        terms("must remember_(?:to|that) don't_forget make_sure needs?_to required approval")
    ),
}

PREFERENCE = words(TASTE.pattern, BIOGRAPHY.pattern)

WORK_ITEM = terms(r"""
    tickets? pr pull_request merge_request migration deploy(?:ment)? build tests? bug
    refactor(?:ing)? rollout release import export backfill sprint task subtask patch pipeline
    code_review endpoint script
""")
TASK = words(
    r"^(?:todo|to-do|wip|blocker|blocked|in progress|next steps?|action items?|progress|status) ?:",
    r"step \d{1,3} (?:of \d{1,3}|(?:is )?(?:done|complete|completed|failed))",
    r"\d{1,3}% (?:done|complete)|blocked on",
    rf"{WORK_ITEM} (?:\S{{1,20}} ){{0,4}}(?:is|are) (?:still |now )?"
    + terms("blocked in_progress in_review failing pending half_done awaiting waiting_(?:on|for)"),
    r"(?:currently|still) (?:debugging|refactoring|migrating|deploying)",
)
SOFTWARE = terms(r"""
    python node(?:\.?js)? java ruby php golang rust django rails react angular vue postgres(?:ql)?
    mysql redis mongodb kafka nginx docker kubernetes terraform ubuntu debian centos rhel macos
    windows ios android chrome firefox cuda pytorch typescript elasticsearch
""")
SYSTEM = terms("""
    servers? database db cluster staging production api service endpoint sdk library firmware app
    proxy cache host bucket ci
""")
ENVIRONMENT = words(
    rf"(?:runs?|running|uses?|using|on|to|is|are|installed|requires?) {SOFTWARE} (?:version "
    rf"|v)?\d{{1,4}}"
    r"(?! (?:year|month|day|hour|time))",
    rf"{SOFTWARE} (?:version (?:is )?v?\d|v?\d{{1,3}}\.\d)",
    rf"{SYSTEM} {GAP}(?:version (?:is )?v?\d|v\d{{1,3}}\.\d|port (?:is )?\d{{2,5}})",
    rf"{SYSTEM} {GAP}(?:is|at|:) (?:https?://|\d{{1,3}}(?:\.\d{{1,3}}){{3}})\S{{0,80}}",
    rf"{SYSTEM} {GAP}(?:us|eu|ap)-[a-z]{{4,9}}-?\d",
    r"(?:timeout|log level|pool size|rate limit|feature flag \S{1,40}|[a-z]{1,20}_[a-z_]{1,30}) is "
    r"(?:set to|enabled|disabled)",
)

# Words that tell nothing of what a text is about: grammar, and the small change of conversation.
EMPTY_WORDS = frozenset(
    """a about after again all also always am an and any anything are as at awesome amazing back be
    because been before being best better both but by bye can can't cool could definitely did didn't
    do does doing don't even ever every everything feel feeling feels for from fun get gets getting
    glad go going gonna good got great had haha happy has have having he hear hello her here here's
    hey hi him his hope how i i'd i'll i'm i've if in into is isn't it it's its just keep kind know
    let let's life like lol look looks lot lots love made make makes many me means more most much my
    need never nice no not now of off oh ok okay on one only or other our out over please pretty
    really right say see she should so some something sorry sounds still such super sure take than
    thank thanks that that's the their them then there there's these they they're thing things think
    this those through time to too totally up us very want was way we we're we've well were what
    what's when where which while who why will with wonderful would wow yeah yep yes you you'll
    you're you've your yours""".split()  # noqa: SIM905 - a list literal would take 200 lines
)
