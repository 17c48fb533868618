"""The nightly job: the steps that take a home from one version to the next.

Extracts come in from the inbox. Out come new Parquet files, a manifest that lists them, and a new warehouse. steps.py
gives the steps in order, and each is the module of its name. They hand each other the records of state.py. `radevents
run` drives them through nightly.py, and Airflow through dags/nightly.py. The other modules hold what steps share.
"""
