"""What the steps of a run hand to each other.

Under Airflow each step is a process of its own, perhaps on another machine. So a step saves one of these records in the
run's folder with `Run.save`, and a later one reads it with `Run.load`. They stand here in the order of the steps.
"""

from dataclasses import dataclass, field
from datetime import date, datetime

from radevents.extractors.store import Fingerprints
from radevents.lake.manifest import Manifest
from radevents.pipeline.deliveries import Delivery


@dataclass(frozen=True)
class Check:
    """A row of `quality_checks`, less its run."""

    gate: str
    check_name: str
    is_passed: bool
    description: str
    subject: str | None = None
    institution: str | None = None
    observed: float | None = None
    file_no: int | None = None  # of an input check: the number of the delivery


@dataclass(frozen=True)
class Checks:
    """The checks that one step made. They are saved under its name before a failure stops it."""

    checks: list[Check]


@dataclass(frozen=True)
class Plan:
    """What the run will do, settled when it begins."""

    parent_version: int
    day: date
    started_at: datetime
    deliveries: list[Delivery]
    inbox: dict[str, str]  # the manifest's `inbox`, once these deliveries are read
    waiting_files: int  # those that are still being written
    pulls: list[str] = field(default_factory=list)  # the sources whose query or folder is to be asked
    is_replay: bool = False


@dataclass(frozen=True)
class Erasure:
    """The requests to forget a patient that this run has carried out, by the names of their files."""

    requests: list[str]


@dataclass
class FileRead:
    """What came of reading one delivery. It is saved under the delivery's number."""

    key: str
    rows: int = 0
    mapping: dict[str, str] = field(default_factory=dict)  # our column -> the file's
    unread: dict[str, bool] = field(default_factory=dict)  # what was not read -> whether it holds prose
    problem: str | None = None  # why the whole file is refused


@dataclass(frozen=True)
class Pull:
    """What came of asking one source's query or folder. It is saved under the source's place in the plan's `pulls`."""

    deliveries: list[Delivery] = field(default_factory=list)
    fingerprint: str | None = None  # None when the source failed, and so has no new position
    mark: str = ""
    is_afresh: bool = False  # all the rows of a query were read
    waiting_files: int = 0


@dataclass(frozen=True)
class RowCounts:
    """What became of the rows read. These are columns of `runs`."""

    rows_loaded: int = 0
    rows_duplicate: int = 0
    rows_superseded: int = 0
    rows_rejected: int = 0
    reports_changed: int = 0


@dataclass(frozen=True)
class Corpus:
    """The next manifest, with tonight's reports in it."""

    draft: Manifest
    counts: RowCounts


@dataclass(frozen=True)
class WantedModels:
    """The models that the settings and the champions' labels call for."""

    fingerprints: Fingerprints


@dataclass(frozen=True)
class ShardJob:
    """A shard, and the sets of models whose results it needs."""

    shard: str
    model_sets: list[Fingerprints]


@dataclass(frozen=True)
class Extraction:
    """The plan of the `extract` step."""

    published_models: Fingerprints  # the earlier ones, while history is still being extracted with the wanted ones
    tasks: dict[str, list[ShardJob]]
    reports: int


@dataclass(frozen=True)
class Marts:
    """The next manifest, with the extracted tables and the marts in it."""

    draft: Manifest
    monitors: list[Check]
    is_quiet: bool  # no report, model or mart has changed
    added_shards: list[str]  # those whose rows are new to the marts: in a rebuild, all


@dataclass(frozen=True)
class Approved:
    """The manifest to commit. Only a run whose steps all passed has one."""

    draft: Manifest


@dataclass(frozen=True)
class Failure:
    """Why a step stopped."""

    message: str


@dataclass(frozen=True)
class RunSummary:
    """How a run ended: its row of `runs`, and what else its caller should tell."""

    run_id: str
    status: str
    message: str | None
    files: int
    counts: RowCounts
    alerts: str  # the failed checks that hold nothing back
    waiting_files: int
    site_failures: str  # the part of the message that is about the site's own dbt models
