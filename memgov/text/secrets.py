"""Finds credentials and passwords in text. Every repetition that can backtrack is bounded."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stdnum import luhn

# Stretches of sensitive text, and what the detectors share to find and mask them.


class Span(NamedTuple):
    start: int
    end: int
    kind: str


# One character for one, so that places stay the same: full-width forms, odd spaces and dashes.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), ord(" "))
_PLAIN |= dict.fromkeys(range(0x2010, 0x2016), ord("-"))

# Each looks ahead, so that a candidate which fails its check hides none that overlaps it.
_CARDS = [
    re.compile(rf"(?<!\d)(?<!\d\.)(?=[2-6])(?=({shape})(?!\d))", re.ASCII)
    for shape in (
        r"\d{13,19}",
        r"\d{4}(?:[ .-]\d{4}){3}",
        r"\d{4}(?:[ .-]\d{4}){3}[ .-]\d{1,3}",
        r"\d{4}[ .-]\d{6}[ .-]\d{4,5}",
    )
]


def plain_forms(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN)


def card_spans(text: str) -> Iterator[Span]:
    """Find card numbers in text that is in its plain forms."""
    for pattern in _CARDS:
        for match in pattern.finditer(text):
            if luhn.is_valid(re.sub(r"\D", "", match[1])):
                yield Span(*match.span(1), "card")


def mask_spans(text: str, spans: Iterable[Span]) -> str:
    """Put a mask in the place of each span. Spans that overlap share one."""
    pieces, done = [], 0
    for start, end, kind in sorted(spans, key=lambda span: (span.start, -span.end)):
        if start >= done:
            pieces += [text[done:start], f"[redacted:{kind}]"]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


# Finding credentials and passwords in text. Every repetition that can backtrack is bounded.
#
# A credential is an API key, a token, a private key or a card's security code. It is known by its
# format, or by a label beside a value that looks like one.

SECRET = "secret"
MASK = f"[redacted:{SECRET}]"
# How far a value may stand from its label, in characters.
MAX_AFTER_LABEL = 80
MAX_BEFORE_LABEL = 30


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.VERBOSE)


def _words(latin: str, other: str = "(?!)") -> str:
    """Match whole Latin words, also within `DB_PASSWORD`, and other scripts anywhere."""
    return rf"(?:(?<![a-zà-ÿ])(?:{latin})(?![a-zà-ÿ])|{other})"


_FORMATS = re.compile(
    r"""(?<![A-Za-z\d_-])(
        (?:[sr]k[-_]|mg_|gh[pousr]_|github_pat_|gl(?:pat|rt|dt)-|xox[a-z]-|xapp-|AIza|hf_|npm_|pypi-
          |gsk_|xai-|pplx-|r8_|whsec_|shp(?:at|ss|ca)_|do[por]_v1_|sq0(?:atp|csp)-|lin_api_|ntn_
          |dckr_pat_|sbp_|tvly-|lsv2_|GOCSPX-|ATATT|AGE-SECRET-KEY-|xprv|SG\.|hv[sb]\.|ya29\.)
        (?=[\w.=-]{0,200}[\dA-Z]|[\w-]{0,40}[a-z]{16})[\w=-]{16,}+(?:\.[\w=-]{8,}+)*+
      | (?:AKIA|ASIA|LTAI|AKID)[A-Za-z\d]{12,}+
      | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+
      | \d{8,10}:AA[\w-]{30,}+
    )
    | -----BEGIN[A-Z\d ]{0,20}PRIVATE[ ]KEY(?s:.*?)(?:-----END[A-Z\d ]{0,40}-----|\Z)
    | PuTTY-User-Key-File-(?s:.*?)(?:Private-MAC:[ ]?\w+|\Z)
    | (?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,}+)
    | (?i:\bbearer|authorization["']?:[ ]?["']?(?:basic|token))[ ]([\w.~+/=-]{16,}+)
    | [?&](?i:sig|signature|x-amz-signature|key)=([\w%.~+/=-]{16,}+)
    """,
    re.ASCII | re.VERBOSE,
)

_KEY = _words(
    r"""(?:api|access|secret|private|account|app|client|auth|refresh|session)?
        (?:keys?|tokens?|secrets?)|credentials?|creds|pat|ak|sk|authorization|cookie
      |cl[ée]f?s?|jeton|claves?|llave|chaves?|chiave|secreto|segredo|klucz|anahtar\w{0,4}|kunci|khóa""",
    r"""schl(?:ü|ue)ssel|sleutel|nyckel|ключ|токен|секрет|[密秘私][钥鑰匙]|金鑰|令牌|凭[证据]|憑證
      |キー|トークン|秘密鍵|シークレット|키|토큰|مفتاح|رمز[ ]الوصول|कुंजी|टोकन""",
)
_KEY_LABEL = _pattern(_KEY)
# Unlike "key" or "secret" alone, these never have an everyday meaning.
_SURE_KEY = _words(
    r"""(?:api|access|secret|private|auth|client|app|bot|refresh|session|bearer|deploy|signing)
        [ _-]?(?:key|token|secret)|(?<=_)(?:key|token|secret)|token|jeton
      |(?:cl[ée]|clave|chave|chiave)[ ](?:d[ea'][ ]?)?(?:la[ ])?api|api-schl(?:ü|ue)ssel""",
    r"[密秘私][钥鑰]|金鑰|令牌|токен|api[ -]?(?:ключ|キー|키)|ключ[ ]api|トークン|토큰",
)
_IS = (
    r"(?:[ ]{0,3}(?:=>|:=|[:=]|->|是|为|為|改成|设成|[はは는은])|'s|[ ](?:-|это|هي|هو)(?=[ ])|[ ]"
    + _words("is|was|are|to|est|c'est|es|é|è|ist|lautet|är|jest|adalah|là")
    + r"(?:[ ](?:now|still|just))?):?\s{0,3}"
)
_QUOTED = r""""[^"\n]{1,200}"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|[“「«][^”」»\n]{1,200}[”」»]"""
_VALUE = rf"(?P<value>{_QUOTED}|[!-~À-ɏЀ-ӿ]++)"
_LABELLED_KEY = _pattern(
    rf"""{_SURE_KEY}["']?(?:[ ](?:for|of)(?:[ ][\w.-]{{1,30}}){{1,3}}?)?(?P<is>{_IS}){_VALUE}"""
)
_LONG_WORD = re.compile(r"[A-Za-z\d+/_~-][A-Za-z\d+/_~.-]{15,}+=*+")
_NAMED_AS_PUBLIC = _pattern(
    r"(?:commit|sha\d*|hash|ssh-\w+|public[ _]key|公钥|order|ticket|https?:)(?:[ ]is|是)?\W{0,3}\Z"
)
_SEED_PHRASE = _pattern(
    r"(?:(?:seed|recovery)[ ](?:phrase|words)|wallet[ ]seed|mnemonic|助记词)[^:\n]{0,30}?"
    rf"{_IS}[\"']?((?:[a-z]{{3,8}},?\s){{11,23}}[a-z]{{3,8}})"
)

_CARD_CODE_LABEL = _pattern(
    _words(
        r"""c[vc][vcn]2?|csc|cryptogramme|card[ ](?:verification|code)|kartenprüf\w{1,8}
          |(?:digits|code|number)s?[ ]on[ ](?:the|its)[ ]back""",
        r"背面.{0,4}[三3]位|末三碼",
    )
)
# Doors and alarms have these too.
_CODE_LABEL = _pattern(
    _words(
        r"""sec(?:urity)?[ ](?:code|number)|cid|c[óo]digo[ ]de[ ]segur\w{3,5}
          |code[ ]de[ ]s[ée]curit[ée]|codice[ ]di[ ]sicurezza|sicherheitscode
          |prüf(?:nummer|ziffer)|beveiligingscode""",
        r"安全[码碼]|セキュリティー?コード|보안[ ]?(?:코드|번호)|код[ ]безопасности|رمز[ ]الأمان",
    )
)
_CARD_WORD = _pattern(
    _words("cards?|visa|mastercard|amex|cart[ea]|tarjeta|cartão", "karte|карт|卡|カード|카드|بطاق")
)
_CODE = re.compile(r"(?<![\d/$€£¥])(?<!\d[.-])\d{3,4}(?![\d/年元]|[.-]\d)")
_NOT_A_CODE = _pattern(r"(?:end(?:s|ing)(?:[ ](?:in|with))?|尾号|exp\w{0,7}\.?)\W{0,2}\Z")
_BEFORE_ITS_LABEL = _pattern(r"[ ]?(?:\(|是|(?:is|as)[ ])(?:the[ ]|my[ ]|its[ ]|我的)?")
# A card as people paste it: number, expiry and code, with little else between them.
_CODE_AFTER_CARD = _pattern(
    r"(?:\D{1,20}\d\d?[ ]?[/|.-][ ]?(?:20)?\d\d)?[\s,;|/-]{1,4}"
    r"(?:(?:and[ ])?(?:the[ ])?code\W{1,2}(?:is[ ])?)?"
    r"(?!20[2-4]\d)(\d{3,4})(?![\d/]|[.-]\d)"
)

_PASSWORD = _words(
    r"""(?:pg|db)?pass(?:word|wd|[ ]?phrase|code)s?(?![ ](?:polic|manager|rule|reset|hash|length))
      |pwd?|(?<=_)pass|pass(?=[ ]?[:=])
      |(?-i:PIN)|(?<=my[ ])pin|pin(?=[ ]?(?:[:=?\d]|is\b|code|number|for\b|\Z))
      |mot[ ]de[ ]passe|mdp|contrase[ñn]a|clave|senha|palavra-passe|parola|hasło|[şs]ifre\w{0,3}
      |kata[ ]sandi|mật[ ]khẩu
      |(?:security|memorable)[ ](?:word|answer|question)|secret[ ]answer|question[ ]secrète
      |(?:palabra|palavra|respuesta|resposta)[ ]secreta|p(?:re|er)gunta[ ]de[ ]segur\w{3,5}""",
    r"""passwort|kennwort|wachtwoord|lösenord|парол[ьяе]|密[码碼]|口令|パスワード|暗証番号
      |비밀번호|비번|كلمة[ ](?:المرور|السر)|पासवर्ड
      |\bпин(?:-код\w?)?\b|sicherheits(?:frage|antwort)|кодовое[ ]слово|密保(?:问题|答案)
      |秘密の(?:質問|答え)|合言葉|パスフレーズ""",
)
PASSWORD_LABEL = _pattern(_PASSWORD)
_LABELLED_PASSWORD = _pattern(
    rf"""{_PASSWORD}["']?(?:[^\n.,;?!。]|\.(?=\w)){{0,40}}?(?P<is>{_IS})(?={_VALUE})"""
)
_PASSWORD_FORMS = [
    _pattern(r"://[^\s:/@]{0,100}:([^\s/]{1,200})@"),
    # Japanese has no spaces, so only the copula shows where a password in words ends.
    _pattern(rf"{_PASSWORD}は([ぁ-んァ-ー一-龥]{{1,30}}?)(?:です|だよ|(?<![でて])ね)(?![ぁ-ん])"),
    _pattern(r"[ ](?:-u|--user)[ ][^\s:]{1,100}:(\S{1,200})"),
    _pattern(
        r"(?:log[ ]?in|credentials|creds)[^\n.]{0,40}?[ ][\w.@-]{2,60}[ ]?/[ ]?([!-.0-~]{6,80})"
    ),
]
_SPACED_WORD = re.compile(r"[!-~À-ɏЀ-ӿ]++")
_CLAUSE = re.compile(r"[^\n.,;!?。]{1,100}")
# Words after "the password is" that describe it, and are not it.
_DESCRIBING = _pattern(
    r"""(?:(?:not|in|on|at|the|a|an|my|your|his|her|our|their|too|very|be|being|no|never|always
        |only|same|stored|kept|saved|written|changed|rotated|required|reset|managed|shared|set
        |dans|sur|trop|en|el|la|im|zu|nicht)\b
      |(?:wrong|(?:in)?correct|(?:in)?valid|expired|weak|strong|long|short|missing|empty|secure
        |forgotten|bitwarden|1password|lastpass|keepass|falsch|incorrecta)\W*\Z)"""
)


def _looks_random(word: str) -> bool:
    """Generated text keeps changing between letters and digits, or between cases. Names do not."""
    digit_runs = len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", word))
    case_runs = len(re.findall(r"[a-z][A-Z]", word))
    longest = max(re.split(r"[^A-Za-z\d]", word), key=len)
    is_mixed = len(longest) >= 20 and not longest.isalpha()
    is_base64 = len(word) >= 32 and case_runs >= 3 and digit_runs > 0
    return digit_runs >= 4 or is_mixed or is_base64 or 6 * case_runs >= len(word)


def _value_span(match: re.Match[str]) -> Span:
    value = match["value"]
    return Span(match.start("value"), match.start("value") + len(value.rstrip(".,;")), SECRET)


def _labelled_keys(text: str) -> Iterator[Span]:
    for match in _LABELLED_KEY.finditer(text):
        value = match["value"].strip("\"'`.,;")
        is_reference = re.match(r"[$<{\[~/.]|os\.|process\.|https?:|\d{4}-\d\d-|[A-Z_]+\Z", value)
        is_unusual = re.search(r"\d|[a-z][A-Z]|\w{20}", value) or "=" in match["is"]
        if len(value) >= 8 and is_unusual and not (is_reference or _DESCRIBING.fullmatch(value)):
            yield _value_span(match)


def _random_words_near_labels(text: str, after_label: bool) -> Iterator[Span]:
    """Find generated text beside a label, or beside another key, as a key's secret half is."""
    last_end = 0 if after_label else -MAX_AFTER_LABEL - 1
    for match in _LONG_WORD.finditer(text):
        word, start = match[0].rstrip("."), match.start()
        before = text[max(0, start - MAX_AFTER_LABEL) : start]
        after = re.split(r"[.\n。]", text[start + len(word) : match.end() + MAX_BEFORE_LABEL])[0]
        if _FORMATS.match(word):
            last_end = match.end()
        elif _looks_random(word) and not _NAMED_AS_PUBLIC.search(before):
            is_labelled = _KEY_LABEL.search(before) or _KEY_LABEL.search(after)
            if is_labelled or start - last_end <= MAX_AFTER_LABEL:
                last_end = match.end()
                yield Span(start, start + len(word), SECRET)


def _code_after(text: str, position: int, cards: list[Span]) -> Iterator[Span]:
    """Find the first number of three or four digits that is no part of a card or a date."""
    for code in _CODE.finditer(text[position : position + MAX_AFTER_LABEL]):
        start, end = position + code.start(), position + code.end()
        if re.search(r"\. [A-Z]|。", text[position:start]):
            return
        in_card = any(card.start <= start < card.end for card in cards)
        if not in_card and not _NOT_A_CODE.search(text[position:start]):
            yield Span(start, end, SECRET)
            return


def _security_codes(text: str, question: str) -> Iterator[Span]:
    if not _CODE.search(text):
        return
    cards = list(card_spans(text))
    for card in cards:
        if code := _CODE_AFTER_CARD.match(text, card.end):
            yield Span(*code.span(1), SECRET)
    names_card = bool(cards or _CARD_WORD.search(f"{question} {text}"))
    for label, is_sure in ((_CARD_CODE_LABEL, True), (_CODE_LABEL, names_card)):
        ends = [0] * bool(label.search(question)) + [match.end() for match in label.finditer(text)]
        found = [span for end in ends for span in _code_after(text, end, cards)]
        for code in _CODE.finditer(text):
            link = _BEFORE_ITS_LABEL.match(text, code.end())
            if link and label.match(text, link.end()):
                found.append(Span(*code.span(), SECRET))
        yield from (span for span in found if is_sure or span.end - span.start == 3)


def credential_spans(text: str, question: str = "") -> Iterator[Span]:
    """Find credentials. `question` is what the text answers, which may hold the only label."""
    text, question = plain_forms(text), plain_forms(question[-2 * MAX_AFTER_LABEL :])
    for pattern in (_FORMATS, _SEED_PHRASE):
        yield from (Span(*m.span(m.lastindex or 0), SECRET) for m in pattern.finditer(text))
    yield from _labelled_keys(text)
    yield from _random_words_near_labels(text, after_label=bool(_KEY_LABEL.search(question)))
    yield from _security_codes(text, question)


def _looks_like_password(word: str) -> bool:
    is_mixed = re.search(r"[^\W\d_]", word) and re.search(r"\d|\w[!@#$%^&*]+\w", word)
    is_address = re.search(r"@[\w-]+\.[a-z]{2}|://", word)
    is_candidate = (len(word) >= 6 and is_mixed) or re.fullmatch(r"(?!20\d\d\Z)\d{4,}", word)
    return bool(is_candidate and not is_address and not _DESCRIBING.fullmatch(word))


def _passwords_beside(text: str, label: re.Match[str]) -> Iterator[Span]:
    """Find what looks like a password in the label's sentence: "use hunter2 as the password"."""
    start, end = max(0, label.start() - MAX_BEFORE_LABEL), label.end() + MAX_AFTER_LABEL
    before = re.split(r"[.?!]\s|[\n。]", text[start : label.start()])[-1]
    after = re.split(r"[.?]\s|。", text[label.end() : end])[0]
    for offset, part in ((label.start() - len(before), before), (label.end(), after)):
        for match in _SPACED_WORD.finditer(part):
            if _looks_like_password(word := match[0].rstrip(".,;")):
                yield Span(offset + match.start(), offset + match.start() + len(word), SECRET)


def password_spans(text: str) -> Iterator[Span]:
    """Find passwords and PINs."""
    text = plain_forms(text)
    for pattern in _PASSWORD_FORMS:
        yield from (Span(*match.span(1), SECRET) for match in pattern.finditer(text))
    for label in PASSWORD_LABEL.finditer(text):
        yield from _passwords_beside(text, label)
        if not (match := _LABELLED_PASSWORD.match(text, label.start())):
            continue
        clause = _CLAUSE.match(text, match.start("value"))
        is_assigned = bool(re.search("[:=]", match["is"]))
        if match["value"].startswith("[redacted:"):
            continue
        if is_assigned or not (clause and _DESCRIBING.match(clause[0])):
            yield _value_span(match)
            # A plain word may be the first of a passphrase.
            if clause and match["value"].isalpha() and "=" not in match["is"]:
                yield Span(*clause.span(), SECRET)


def mask_credentials(text: str, question: str = "") -> str:
    return mask_spans(text, credential_spans(text, question))
