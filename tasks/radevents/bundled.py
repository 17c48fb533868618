"""Where the dbt project, the DAGs and the expectation suites are."""

from pathlib import Path

PACKAGE = Path(__file__).parent
# A wheel has them inside the package, and a checkout at its root.
ROOT = PACKAGE if (PACKAGE / "dbt").is_dir() else PACKAGE.parent.parent
DBT, DAGS, EXPECTATIONS = ROOT / "dbt", ROOT / "dags", ROOT / "expectations"
SETTINGS_TEMPLATE, DEMO = PACKAGE / "radevents.toml", PACKAGE / "demo"
