"""CPU seconds that medspaCy takes over a JSON list of texts on standard input.

It splits sentences with spaCy's own splitter, which is its fastest, and finds sections and ten findings with ConText.
"""

import json
import sys
import time
from collections import deque

import medspacy
from medspacy.ner import TargetRule

FINDINGS = "atelectasis cardiomegaly consolidation edema effusion infiltrate mass nodule pneumonia pneumothorax"

pipeline = medspacy.load(medspacy_disable=["medspacy_pyrush"])
pipeline.add_pipe("sentencizer", first=True)
pipeline.add_pipe("medspacy_sectionizer")
rules = [TargetRule(word + ending, word) for word in FINDINGS.split() for ending in ("", "s")]
pipeline.get_pipe("medspacy_target_matcher").add(rules)
texts = [text or "" for text in json.load(sys.stdin)]
started = time.process_time()
deque(pipeline.pipe(texts), maxlen=0)
print(time.process_time() - started)
