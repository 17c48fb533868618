"""What leaves a home once a run has published: the copy to Postgres, the morning digest, and the status for monitors.

Each reads the published version and the settings, and can hold nothing of the warehouse back. The copy and the digest
note how their last attempt went, in `attempts.py`, and `health.py` reports that beside the last run.
"""
