"""Word lists and fragments that the English patterns share."""

from memgov.text.rating.patterns import any_of, terms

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
