"""Text as the extractors read it: tokens, sentences, word lists, and the forms that labels take.

Texts go in, and columns of tokens and their spans come out, found by rule. A text is never changed, so every offset
points into the report as it is stored.
"""
