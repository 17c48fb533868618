"""Gather the text of a DiagnosticReport or DocumentReference, from wherever FHIR lets it stand."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from radevents.ingest.attachments import Attachment, says_much_the_same, texts_of, without_repeats
from radevents.ingest.bodies import NoText, markup_to_text
from radevents.ingest.fhir.elements import Resolve, words_of
from radevents.ingest.parts import join_parts, section_named, without_repeated_parts
from radevents.ingest.rows import Unread

DEEPEST_OBSERVATION = 3


def report_text(report: Any, resolve: Resolve, unread: Unread) -> str:
    """The presented form, then what the observations, the conclusion and the notes add to it."""
    parts = [*_observations(report.get("result", []), resolve, unread, 0), ("impression", report.get("conclusion"))]
    parts += [("impression", words_of(concept)) for concept in report.get("conclusionCode", [])]
    parts += [("note", note.get("text")) for note in report.get("note", [])]
    parts = [(name, text) for name, text in parts if text]
    form = ""
    try:
        form = attached_text(report["presentedForm"], resolve) if report.get("presentedForm") else ""
    except NoText:
        if not parts:
            raise
        unread["presentedForm that is a PDF or a link"] = True
    narrative = markup_to_text(report.get("text", {}).get("div", ""))
    # A generated narrative should only repeat the other elements, but without a form it is often the report itself.
    is_generated = report.get("text", {}).get("status") in ("generated", "extensions", "empty")
    if narrative and not narrative.startswith("Generated Narrative") and not (is_generated and form):
        form = without_repeats([form, narrative]) if form else narrative
    if len(parts) == 1 and not form:
        return str(parts[0][1])
    return join_parts(without_repeated_parts((name, 0, text) for name, text in [("body", form), *parts]))[0]


def attached_text(attachments: list[Any], resolve: Resolve) -> str:
    """The plainest form, then what forms of other titles add. A link is followed only to a Binary that was sent too."""
    forms, titled = [], defaultdict(list)
    for attachment in attachments:
        holder = attachment if attachment.get("data") else resolve(attachment.get("url", ""))
        forms.append(Attachment(holder.get("contentType") or attachment.get("contentType", ""), holder.get("data")))
        titled[attachment.get("title")].append(forms[-1])
    text = next(texts_of(forms))
    for document in titled.values() if len(titled) > 1 else []:
        with suppress(NoText):  # the PDF copy
            if not says_much_the_same(text, more := next(texts_of(document))):
                text = f"{text}\n{more}"
    return text


def _observations(
    references: list[Any], resolve: Resolve, unread: Unread, depth: int
) -> Iterator[tuple[str, str | None]]:
    for reference in references:
        if not (observation := resolve(reference.get("reference", ""))) or depth == DEEPEST_OBSERVATION:
            unread["result whose Observation was not sent with it"] = True
        elif observation.get("status") not in ("entered-in-error", "cancelled"):
            for said in [observation, *observation.get("component", [])]:
                label, value = words_of(said.get("code", {})) or "", _value(said)
                is_section = section_named(label)
                yield is_section or "observation", value if is_section or not (label and value) else f"{label}: {value}"
            yield from (("note", note.get("text")) for note in observation.get("note", []))
            yield from _observations(observation.get("hasMember", []), resolve, unread, depth + 1)


def _value(observation: Any) -> str | None:
    if quantity := observation.get("valueQuantity"):
        unit = quantity.get("unit") or quantity.get("code", "")
        return f"{quantity.get('comparator', '')}{quantity.get('value', '')} {unit}".strip()
    if "valueBoolean" in observation:
        return "present" if observation["valueBoolean"] else "absent"
    plain_value = observation.get("valueString") or observation.get("valueMarkdown") or observation.get("valueInteger")
    return plain_value or words_of(observation.get("valueCodeableConcept", {}))
