"""Fill critical_findings, communications and devices."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from radevents.extractors.batch import Batch
from radevents.extractors.critical import COMMUNICATIONS, CRITICAL_FINDINGS, DEVICES
from radevents.extractors.critical.categories import Categories
from radevents.extractors.critical.communications import Communication, Communications
from radevents.extractors.critical.devices import Description, Devices
from radevents.extractors.critical.mentions import LIKELY, Mention, MentionFinder
from radevents.extractors.critical.policy import CategoryRules, CommunicationRules, DeviceRules
from radevents.extractors.critical.reports import Reports
from radevents.extractors.policy_files import read_policy
from radevents.extractors.rows import table_of


class Model:
    """The rules of the three data files, ready to apply."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.categories = Categories(read_policy(CategoryRules, folder / "categories.toml"))
        self.devices = Devices(read_policy(DeviceRules, folder / "devices.toml"))
        self.communications = Communications(read_policy(CommunicationRules, folder / "communications.toml"))

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """The three tables, for a batch that the extractors upstream have read."""
        reports = Reports(batch)
        finder = MentionFinder(reports, self.categories.words)
        devices = list(self.devices.describe(finder))
        told = {contacts[0].report: contacts for contacts in self.communications.find(reports)}
        critical = [*self.categories.critical(finder), *self._malpositions(devices)]
        critical.sort(key=lambda pair: (pair[1][0].report, pair[0]))
        rows = {
            CRITICAL_FINDINGS.name: [_critical_row(reports, name, mentions, told) for name, mentions in critical],
            DEVICES.name: [_device_row(*numbered) for of_report in devices for numbered in enumerate(of_report)],
            COMMUNICATIONS.name: [
                {"communication_no": number, **{name: getattr(contact, name) for name in Communication.__slots__}}
                for contacts in told.values()
                for number, contact in enumerate(contacts)
            ],
        }
        return {t.name: table_of(batch, t, rows[t.name]) for t in (CRITICAL_FINDINGS, COMMUNICATIONS, DEVICES)}

    def _malpositions(self, devices: Sequence[Sequence[Description]]) -> Iterator[tuple[str, list[Mention]]]:
        for of_report in devices:
            mentions = [mention for device in of_report if device.needs_action for _, mention in device.faults]
            if mentions and (category := self.categories.rules.malposition_category):
                yield category, sorted(mentions, key=lambda mention: mention.start)


def _critical_row(
    reports: Reports, category: str, mentions: Sequence[Mention], told: Mapping[int, Sequence[Communication]]
) -> dict[str, Any]:
    """The impression's mention is shown. A call in the report cannot cover what only a later addendum finds."""
    sections = [reports.section_of(mention.sentence) for mention in mentions]
    shown = mentions[sections.index("impression") if "impression" in sections else 0]
    opening = reports.section_start(shown.sentence) if set(sections) == {"addendum"} else 0
    contacts = enumerate(told.get(shown.report, ()))
    covering = next((number for number, contact in contacts if reports.starts[contact.sentence] >= opening), None)
    keys = (mention.finding.finding_key for mention in (shown, *mentions))
    return {
        "report": shown.report,
        "sentence": shown.sentence,
        "finding_key": next(filter(None, keys), None),
        "category": category,
        "laterality": shown.laterality or shown.finding.laterality,
        "certainty": shown.certainty if shown.certainty in LIKELY else LIKELY[0],
        "is_communicated": covering is not None,
        "communication_no": covering,
    }


def _device_row(number: int, device: Description) -> dict[str, Any]:
    mention = device.mention
    return {
        "report": mention.report,
        "sentence": mention.sentence,
        "device_no": number,
        "device": device.device,
        "finding_key": mention.finding.finding_key if mention.is_event else None,
        "laterality": device.laterality,
        "tip": device.tip,
        "distance_mm": device.distance_mm,
        "landmark": device.landmark,
        "is_new": device.is_new,
        "is_removed": device.is_removed,
        "is_malpositioned": bool(device.faults),
        "malposition": device.faults[0][0] if device.faults else None,
    }
