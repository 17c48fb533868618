"""A site's labels: reading and writing them, storing them, and comparing two sets.

BRAT, CoNLL, XMI and CSV files come in, and each label is tied to a version of its report and kept in a journal. Out
come the labels that count now, which `radevents.training` learns from.
"""
