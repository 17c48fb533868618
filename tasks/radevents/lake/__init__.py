"""How a home is stored: immutable Parquet files, the manifests that list them, and the warehouse of views over them.

A manifest goes in, and the SQL that reads each of its tables comes out (views.py). The package also keeps the journals
of what people said, and knows from dbt's compiled project which marts there are (dbt_catalog.py). It runs no step.
"""
