"""The morning digest: how many items have come onto the worklist since the last digest, and how the night went.

The workbench's own items come in, so the counts agree with the page that the link opens. Counts, a date and that link
go out, by mail or to a notifier. The home keeps keyed hashes of the items that the last digest knew.
"""

import hashlib
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from radevents.errors import RadeventsError, UsageError, describe
from radevents.ingest.remote.waiting import call_with_timeout
from radevents.lake.home import Home, replacing
from radevents.outputs.attempts import DIGEST, attempting, outputs_folder
from radevents.outputs.mail import NotSent, PartlySent, mail_server
from radevents.pipeline.steps import without_report_text
from radevents.settings import Digest, read_settings
from radevents.web.warehouse import Warehouse

# By the worklist's name for each list: the key in `new` and `open`, and the title.
LISTS = {
    "steps": ("overdue_steps", "Overdue steps"),
    "advice": ("missing_advice", "Missing advice"),
    "calls": ("uncommunicated_critical_results", "Uncommunicated critical results"),
}
OPEN_ITEMS = """
    select list, key || ' ' || advice_version as item from current_items
    where status in ('open', 'overdue') and snoozed_until is null
"""
# A run's own message names files, which may be named after a patient, so it stays out.
NIGHTS = {
    "succeeded": "The run succeeded.",
    "partial": "Part of the run failed, so reports may be missing from these counts. `radevents status` says which.",
    "failed": "THE RUN FAILED, so these counts lack the newest reports. `radevents status` says why.",
}
REMEMBERED_DIGESTS = 60
LOCAL_WORKBENCH = "http://127.0.0.1:8700"


@dataclass(frozen=True)
class Message:
    """One digest. A notifier finds it under `digest` in its context."""

    day: date
    status: str  # of the run
    new: dict[str, int]
    open: dict[str, int]
    since: date | None  # the day of the last digest
    link: str

    @property
    def subject(self) -> str:
        """One line."""
        warning = {"failed": "the run FAILED; ", "partial": "part of the run failed; "}.get(self.status, "")
        return f"radevents {self.day}: {warning}{sum(self.new.values()):,} new on the worklist"

    @property
    def text(self) -> str:
        """The whole digest, as plain text."""
        heading = (
            f"New since the digest of {self.since}:" if self.since else "This is the first digest, so all are new:"
        )
        counts = [f"- {title}: {self.new[key]:,} new, {self.open[key]:,} in all" for key, title in LISTS.values()]
        return "\n".join([NIGHTS[self.status], "", heading, *counts, "", self.link, ""])


class Delivered(BaseModel):
    """A digest that is known to have gone."""

    occasion: str | None = None
    day: date | None = None
    items: list[str] = []  # those that were open then


class Sent(BaseModel):
    """What has been sent."""

    occasions: list[str] = []  # of the digests that were handed over, or may have been
    last: Delivered = Delivered()
    before_last: Delivered = Delivered()

    def before(self, occasion: str) -> Delivered:
        """What a digest counts from. One that is sent again, for someone who missed it, has the same news."""
        return self.before_last if occasion == self.last.occasion else self.last


def draft_digest(home: Home, settings: Digest) -> Message:
    """What a digest would say now."""
    warehouse = Warehouse(home)
    day, status = _last_night(warehouse)
    return _compose(warehouse, settings, _sent(home).before(_occasion(day, status)), day, status)[0]


def send_digest(
    home: Home,
    settings: Digest,
    *,
    failed_day: date | None = None,
    again: bool = False,
    context: Mapping[str, Any] | None = None,
) -> Message | None:
    """Send the digest of the last run's day, unless it has gone already. A failed run and a good one each get theirs.

    `failed_day` tells of a run that failed, since it may have left no record. `context` is that of Airflow's task.
    """
    outputs_folder(home).mkdir(exist_ok=True)
    with FileLock(outputs_folder(home) / "digest.lock"), without_report_text():
        warehouse, sent = Warehouse(home), _sent(home)
        day, status = (failed_day, "failed") if failed_day else _last_night(warehouse)
        occasion = _occasion(day, status)
        if occasion in sent.occasions and not again:
            return None
        with attempting(home, DIGEST):
            earlier = sent.before(occasion)
            message, items = _compose(warehouse, settings, earlier, day, status)
            occasions = [*sent.occasions[-REMEMBERED_DIGESTS:], occasion]
            delivered = Delivered(occasion=occasion, day=day, items=items)
            once_sent = Sent(occasions=occasions, last=delivered, before_last=earlier)
            with _notifier(settings, context or {}) if settings.notifier else _mail(settings) as hand_over:
                # If this process dies now, no second digest follows, and the next day's counts these items again.
                _save(home, sent.model_copy(update={"occasions": occasions}))
                try:
                    hand_over(message)
                except (NotSent, PartlySent) as error:
                    _save(home, sent if isinstance(error, NotSent) else once_sent)
                    raise
            _save(home, once_sent)
    return message


def _occasion(day: date, status: str) -> str:
    return f"{day} {'failed' if status == 'failed' else 'published'}"


def _last_night(warehouse: Warehouse) -> tuple[date, str]:
    for run in warehouse.rows("select run_date, status from runs order by finished_at desc limit 1"):
        return run["run_date"], run["status"]
    raise UsageError("the home has had no run yet")


def _compose(
    warehouse: Warehouse, settings: Digest, earlier: Delivered, day: date, status: str
) -> tuple[Message, list[str]]:
    secret, known = warehouse.home.secret(), set(earlier.items)
    items: dict[str, set[str]] = {key: set() for key, _ in LISTS.values()}
    for row in warehouse.items.query(OPEN_ITEMS, {}):
        items[LISTS[row["list"]][0]].add(hashlib.blake2b(row["item"].encode(), key=secret, digest_size=8).hexdigest())
    new, total = {key: len(items[key] - known) for key in items}, {key: len(items[key]) for key in items}
    link = settings.link or f"{_workbench_address(warehouse.home)}/worklist"
    return Message(day, status, new, total, earlier.day, link), sorted(set().union(*items.values()))


def _workbench_address(home: Home) -> str:
    try:
        return read_settings(home.settings).workbench.address or LOCAL_WORKBENCH
    except UsageError:  # which is what the digest is about to tell of
        return LOCAL_WORKBENCH


@contextmanager
def _mail(settings: Digest) -> Iterator[Callable[[Message], None]]:
    with mail_server(settings) as send:
        yield lambda message: send(message.subject, message.text)


@contextmanager
def _notifier(settings: Digest, context: Mapping[str, Any]) -> Iterator[Callable[[Message], None]]:
    try:
        notifier = pkgutil.resolve_name(settings.notifier or "")
    except (ImportError, AttributeError, ValueError):
        raise UsageError(f"the notifier {settings.notifier} cannot be imported") from None

    def failure(message: Message) -> str | None:
        try:
            notifier({**context, "digest": message})
        except Exception as error:  # its message may hold a webhook's secret address
            return describe(error)
        return None

    def notify(message: Message) -> None:
        if cause := call_with_timeout(lambda: failure(message), settings.timeout_seconds):
            raise RadeventsError(f"the notifier failed: {cause}")

    yield notify


def _sent(home: Home) -> Sent:
    path = outputs_folder(home) / "digests_sent.json"
    return Sent.model_validate_json(path.read_bytes()) if path.exists() else Sent()


def _save(home: Home, sent: Sent) -> None:
    with replacing(outputs_folder(home) / "digests_sent.json") as draft:
        draft.write_text(sent.model_dump_json(), encoding="utf-8")
