"""Extraction stores no credential, and a context shows none. Every secret here is invented."""

import json

import pytest

from memgov.text.secrets import MASK, credential_spans, mask_credentials, mask_spans, password_spans
from tests.api.support import Mcp, Mem0

ACCESS_KEY = "AKIA" + "Q7" * 8
RANDOM = "q8Zr4/Tn1xVb7+Lk2mWc9Yd3HsPf6GjA0uEi5oRt"
HEX = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
PEM = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{RANDOM}\n{HEX}\n-----END OPENSSH PRIVATE KEY-----"
CARD = "4111 1111 1111 1111"

CREDENTIALS = [
    ("My AWS access key is {}.", ACCESS_KEY),
    ("aws_secret_access_key = {}", RANDOM),
    ("The token for our staging cluster, the old one, is {}", HEX),
    ("{} is my Datadog key", HEX),
    ("The AWS secret is {}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
    ("Heroku API key {}", "3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c"),
    ('{{"clientSecret": {}}}', '"tiger-lily-42"'),
    ("my api key is {}, keep it safe", "abcd1234"),
    ("Use {} for mail", "SG." + "aB3" * 7 + "." + "cD4" * 14),
    ("curl -H 'Authorization: Basic {}'", "dXNlcjpwYXNzd29yZA=="),
    ("Post to https://hooks.slack.com/services/{}", "T0000/B0000/" + "x" * 24),
    ("Deploy with this:\n{}\nThanks", PEM),
    ("wallet private key {}", f"0x{HEX}{HEX}"),
    ("My seed phrase is {}.", " ".join(["apple", "river", "stone"] * 4)),
    ("我的API密钥是{}，别告诉别人", HEX),
    ("Ma clé d'API est {}", RANDOM),
    ("Mein Zugangsschlüssel lautet {}", HEX),
    ("Мой токен: {}", HEX),
    ("APIキーは{}です", HEX),
    (f"My card is {CARD}, expires 12/29, CVV {{}}.", "737"),
    (f"{CARD} 12/29 {{}}", "737"),
    ("4111111111111111|12|2029|{}", "737"),
    ("The security code of my Amex ending in 0005 is {}", "7371"),
    ("{} is the CVC", "737"),
    ("the three digits on the back are {}", "737"),
    ("卡号4111111111111111，安全码{}", "７３７"),
    ("El código de seguridad es {}", "737"),
    ("cryptogramme : {}", "737"),
]
PASSWORDS = [
    ("My wifi password is {}.", "sunshine"),
    ("The password for mail.test is {}, I think", "Tr0ub4dor&3"),
    ("My passphrase is {}.", "correct horse battery staple"),
    ("I changed my password to {}", "hunter2!"),
    ("Use {} as the password", "hunter22"),
    ("user ann pw {}", "hunter22"),
    ("My bank PIN is {}", "4412"),
    ("postgres://app:{}@db/x", "p@ss"),
    ("我家wifi密码是{}。", "lanhua888"),
    ("邮箱密码{}", "lanhua888"),
    ("Mon mot de passe est {}", "soleil"),
    ("あと合言葉は{}ね", "山と川"),
    ("пароль от госуслуг {} у меня аллергия", "Берёза77"),
    ("The answer to my security question is {}.", "Fluffy"),
    ("Mi palabra secreta del banco es {}", "girasol"),
    ("Mi contraseña del banco es {}", "girasol"),
    ("Mein WLAN-Passwort lautet {}", "Sonne!"),
    ("Мой пароль — {}", "солнце"),
    ("비밀번호는 {}입니다", "haneul77"),
]


@pytest.mark.parametrize(("sentence", "secret"), CREDENTIALS)
def test_a_credential_is_masked_and_its_sentence_stays(sentence, secret):
    masked = mask_credentials(sentence.format(secret))
    assert masked.rstrip("}") == sentence.format(MASK).rstrip("}")
    assert mask_secrets(masked) == masked


@pytest.mark.parametrize(("sentence", "password"), PASSWORDS)
def test_a_password_is_a_secret_but_no_credential(sentence, password):
    text = sentence.format(password)
    assert (mask_secrets(text), mask_credentials(text)) == (sentence.format(MASK), text)


@pytest.mark.parametrize(
    "text",
    [
        "My API key is stored in the vault",
        "The API key is in 1Password",
        "The token is expired. The limit is max_token: 4096",
        "The primary key is customer_order_id_2024",
        "The key class is AbstractSingletonProxyFactoryBean",
        f"The key fix is in commit {HEX}",
        f"My order number is {HEX}",
        "We use sk-learn-compatible-estimators",
        "API_KEY=$OPENAI_API_KEY",
        "The secret is slow-cooked onions",
        "The gate's security code is 4412",
        f"My card is {CARD}, expiry 12/2029, and its limit is 500",
        "Never ask for my CVV. I live at 221 Baker Street",
        "The password is wrong.",
        "パスワードは何ですか",
        "パスワードは聞かないでね",
        "Our password policy is 12 characters",
        "I pin dependencies to exact versions",
        "My password is stored in the safe",
    ],
)
def test_what_only_speaks_of_a_secret_stays(text):
    assert mask_secrets(text) == text


def test_extraction_keeps_the_sentence_without_the_credential(acme):
    said = [
        ("user", f"My AWS access key is {ACCESS_KEY}. And this goes with it: {RANDOM}"),
        ("user", f"My deploy key is\n{PEM}"),
        ("assistant", "What is the card's security code?"),
        ("user", f"For {CARD} it is 737"),
    ]
    messages = [{"role": role, "content": content} for role, content in said]
    acme.post("/extract", subject="u", messages=messages)
    Mem0(acme).call("POST", "/v3/memories/add", {"messages": messages, "user_id": "v"})

    for subject in "uv":
        stored = "\n".join(m["content"] for m in acme.all("/memories", subject=subject))
        assert f"My AWS access key is {MASK}" in stored
        assert not any(secret in stored for secret in (ACCESS_KEY, RANDOM, HEX, "737"))


def test_a_context_masks_what_was_written_on_purpose_and_so_do_its_conflicts(acme):
    for value in (ACCESS_KEY, HEX):
        memory = acme.remember(f"My API key is {value}", subject="u", attribute="api key")
    acme.remember("hunter", subject="u", entity="router", attribute="password")
    assert HEX in acme.read(memory)["content"]

    asked = {"subject": "u", "query": "What is my API key, hunter?"}
    for context in (acme.post("/context", **asked), Mcp(acme).call("context", **asked)):
        assert context["conflicts"]
        assert f"My API key is {MASK}" in context["text"]
        assert not any(secret in json.dumps(context) for secret in (ACCESS_KEY, HEX, "hunter"))


@pytest.mark.parametrize(
    ("attribute", "sentence"),
    [("passport number", "My passport number is {}"), ("password", "{}")],
)
def test_a_contexts_conflicts_show_no_more_than_its_text(acme, attribute, sentence):
    values = ("X7654321", "Y1112223")
    for value in values:
        about = {"entity": "user", "attribute": attribute, "conversation": "c"}
        acme.remember(sentence.format(value), subject="u", ttl_class="ephemeral", **about)

    asked = {"subject": "u", "conversation": "c", "query": "book a table"}
    for context in (acme.post("/context", **asked), Mcp(acme).call("context", **asked)):
        assert context["conflicts"]
        assert not any(value in json.dumps(context) for value in values)


def test_a_contexts_conflict_has_the_numbers_that_the_query_asks_for(acme):
    values = ("X7654321", "Y1112223")
    for value in values:
        acme.remember(f"My passport number is {value}", subject="u")
    [conflict] = acme.post("/context", subject="u", query="my passport number")["conflicts"]
    assert all(value in conflict["question"] for value in values)


def test_a_context_gives_a_password_only_to_the_query_that_asks_for_it(acme):
    texts = {
        "tulip42": "My Wi-Fi password is {}",
        "otter77": "My bank password is {}",
        "lanhua888": "我的邮箱密码是{}",
    }
    for password, text in texts.items():
        acme.remember(text.format(password), subject="u")

    def given(query):
        text = acme.post("/context", subject="u", query=query)["text"]
        return [password for password in texts if password in text]

    assert given("") == given("my bank and my Wi-Fi") == given("my Netflix password?") == []
    assert given("What's my wifi password again?") == ["tulip42"]
    assert given("我的邮箱密码是什么？") == ["lanhua888"]
    assert "lanhua888" in given("我的密码是多少")


def test_a_question_with_no_qualifier_gets_the_secret_of_its_kind(acme):
    asked = {"Tulip88": "password", "4821": "pin", "Biscuit": "security answer"}
    for secret, kind in asked.items():
        acme.remember(f"my {kind} is {secret}", subject="u")
    for secret, kind in asked.items():
        text = acme.post("/context", subject="u", query=f"what's my {kind}?")["text"]
        assert [each for each in asked if each in text] == [secret]


def mask_secrets(text):
    return mask_spans(text, [*credential_spans(text), *password_spans(text)])
