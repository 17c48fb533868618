"""The learning that extractors share: a classifier, a tagger and a dependency parser, with their scores.

Each is a linear model. A library fits it, its weights are saved as plain arrays, and one compiled loop applies it to a
whole batch. Columns of numbers go in and come out; nothing here knows about radiology.
"""
