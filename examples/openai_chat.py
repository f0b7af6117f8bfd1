"""Give a chat a memory: context before the call, extraction after it. Set OPENAI_MODEL."""

import os
import sys

from openai import OpenAI

from memgov.client import Client

memory, user = Client(), "example-cho"
said = {"role": "user", "content": sys.argv[1]}
known = {"role": "system", "content": memory.context(said["content"], subject=user)["text"]}
reply = OpenAI().chat.completions.create(model=os.environ["OPENAI_MODEL"], messages=[known, said])
answer = {"role": "assistant", "content": reply.choices[0].message.content}
memory.extract([said, answer], subject=user)
print(answer["content"])
