"""Asks one question, with OpenAI's own client. It reads OPENAI_BASE_URL and OPENAI_API_KEY."""

import sys

from openai import OpenAI

question = " ".join(sys.argv[1:]) or "What is the capital of France?"
answer = OpenAI().chat.completions.create(
    model="smollm2",
    messages=[{"role": "user", "content": question}],
    max_tokens=48,
    temperature=0,
    stream=True,
)
for chunk in answer:
    print(chunk.choices[0].delta.content or "", end="", flush=True)
print()
