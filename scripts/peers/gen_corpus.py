"""Print workload W's corpus: 10,000 sentences of 10 words, drawn uniformly from 10,000 words."""

import random
import string

rng = random.Random(42)
words: set[str] = set()
while len(words) < 10_000:
    words.add("".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 10))))
vocab = sorted(words)
for _ in range(10_000):
    print(" ".join(rng.choices(vocab, k=10)))
