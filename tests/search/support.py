from tests.customer import Customer

EVERYDAY = [
    "Prefers aisle seats on long flights",
    "Is allergic to peanuts",
    "Plays the cello on Sundays",
    "The staging server runs PostgreSQL 16",
    "Has a cat named Mercury",
    "Drives an old Toyota",
    "Wants invoices as PDF attachments",
    "Grows tomatoes on the balcony",
]


def store(customer: Customer, texts, **fields):
    memories = [{"content": text, "subject": "ada", **fields} for text in texts]
    return customer.post("/memories/batch", memories=memories)["results"]


def texts(customer: Customer, query, **options):
    results = customer.search(query, **{"subject": "ada", **options})["results"]
    return [result["content"] for result in results]
