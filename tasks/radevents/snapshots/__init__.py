"""Snapshots: frozen, and by default de-identified, copies of a cohort's tables for research.

`create.py` chooses the cohort from a home's warehouse, masks the identifiers in its reports and shifts their dates. It
extracts the tables again from that text, so that offsets stay true, and searches them for known identifiers. What comes
out is a folder of Parquet files with a manifest and a data card, which `export.py` writes in other formats.
"""
