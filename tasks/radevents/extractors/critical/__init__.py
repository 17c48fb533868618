"""Critical results: what needs a call, whether the report documents one, and where each line and tube lies.

Nothing here is learned. In go `sentences`, `events`, `measurements` and `findings`. The steps are in model.py:

1. mentions.py collects the events and listed terms that could be a critical finding or a device, with their certainty.
2. devices.py gives each device a row of `devices`, by the rules of devices.toml.
3. communications.py gives each documented contact a row of `communications`, by those of communications.toml.
   people.py reads who told whom, and call_times.py when.
4. categories.py applies categories.toml to the mentions and devices, and fills `critical_findings`.

A site can replace each of the three files. docs/quality.md is the manual.
"""

from functools import partial

from radevents.extractors.critical.policy import CategoryRules, CommunicationRules, DeviceRules
from radevents.extractors.declaration import Extractor
from radevents.extractors.policy_files import read_policy
from radevents.tables import BOOL, FLOAT, INT, REPORT_CONTEXT, REPORT_KEY, SENTENCE_KEY, TEXT, TIME, Columns, Table

EVIDENCE: Columns = {
    "finding_key": (TEXT, "Its row of findings. NULL when findings has none for these words."),
    "sentence_no": (INT, "The sentence that states it."),
    "text": (TEXT, "That sentence's words."),
    "laterality": (TEXT, "left, right, bilateral or NULL."),
}
CRITICAL_FINDINGS = Table(
    "critical_findings",
    "One row per report and category of critical result that is at least probably present, and not old or stable.",
    {
        **REPORT_KEY,
        **REPORT_CONTEXT,
        "category": (TEXT, "Its name in the file of categories, such as pneumothorax or aortic_emergency."),
        **EVIDENCE,
        "certainty": (TEXT, "certainly_positive or probably_positive."),
        "is_communicated": (BOOL, "True when the report or an addendum documents that a person was told."),
        "communication_no": (INT, "The first row of communications that covers it."),
    },
    key=("report_key", "category"),
)
COMMUNICATIONS = Table(
    "communications",
    "One row per time that a report documents that a person was told. Attempts, voicemails and queues have no row.",
    {
        **SENTENCE_KEY,
        "communication_no": (INT, "Its place among those of its report, from 0."),
        **REPORT_CONTEXT,
        "told_by": (TEXT, "Who told, in the report's words. For 'I' it is reports.radiologist."),
        "told_to": (TEXT, "Who was told, in the report's words: a name, or a role such as 'charge nurse'."),
        "is_to_patient": (BOOL, "True when it was the patient or a relative, and no clinician."),
        "told_time": (TIME, "When, if the report gives a time of day. With no date, on the exam's day or the next."),
        "method": (TEXT, "phone, in_person or message. NULL when the report does not say."),
        "is_acknowledged": (BOOL, "True when it records a read-back, a reply or an acknowledgement."),
        "text": (TEXT, "The sentence's words."),
    },
    key=("report_key", "communication_no"),
)
DEVICES = Table(
    "devices",
    "One row per line, tube or implant that a report describes as present or removed.",
    {
        **REPORT_KEY,
        "device_no": (INT, "Its place among those of its report, from 0."),
        **REPORT_CONTEXT,
        "device": (TEXT, "Its concept, such as endotracheal_tube or picc."),
        **EVIDENCE,
        "tip": (TEXT, "Where it ends, in the report's words."),
        "distance_mm": (FLOAT, "How far its tip is from the landmark, in millimetres."),
        "landmark": (TEXT, "What that is measured from, with the direction, such as 'above the carina'."),
        "is_new": (BOOL, "True when the report calls it new, or says that it was just placed."),
        "is_removed": (BOOL, "True when the report says that it has been taken out."),
        "is_malpositioned": (BOOL, "True when the report says so, advises moving it, or puts it in a wrong place."),
        "malposition": (TEXT, "Which: stated, repositioning_advised, wrong_place or distance."),
    },
    key=("report_key", "device_no"),
)
EXTRACTOR = Extractor(
    "critical",
    (CRITICAL_FINDINGS, COMMUNICATIONS, DEVICES),
    tasks=(),
    needs=("sections", "events", "findings"),
    replaceable={
        "categories": partial(read_policy, CategoryRules),
        "communications": partial(read_policy, CommunicationRules),
        "devices": partial(read_policy, DeviceRules),
    },
)
