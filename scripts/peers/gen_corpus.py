"""Print word count's corpus: sentences of 10 words, drawn uniformly. It takes how many words and sentences."""

import random
import string
import sys

size, sentences = map(int, sys.argv[1:]) if sys.argv[1:] else (10_000, 10_000)
rng = random.Random(42)
words: set[str] = set()
while len(words) < size:
    words.add("".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 10))))
vocab = sorted(words)
for _ in range(sentences):
    print(" ".join(rng.choices(vocab, k=10)))
