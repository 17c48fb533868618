"""Work out what each sentence stands under: headings, the lead-in of a list, and the item that it belongs to.

The sentences of a section are read in order, with a stack of the scopes that are open. A sentence first closes the
scopes that cannot hold it, and then opens its own.
"""

from dataclasses import dataclass
from typing import NamedTuple

from radevents.extractors.sections import FIELD, HEADING, ITEM, LEAD_IN, STATEMENT
from radevents.extractors.sections.fields import Kind
from radevents.text.sentences import Marker

NOTHING = -1
DEEPEST = 8  # scopes


class Entry(NamedTuple):
    """A sentence, as far as the outline looks at it."""

    number: int  # among the batch's sentences
    kind: int  # of its name, if it has one
    has_side: bool
    is_capitals: bool
    has_value: bool
    is_answered: bool
    stands_alone: bool  # whether its name has the line to itself
    ends_in_colon: bool
    announces: bool  # "as follows"
    has_verb: bool
    marker: int
    indent: int
    starts_line: bool
    starts_paragraph: bool


class Place(NamedTuple):
    """A sentence's role, and the numbers of the sentences that give it its context."""

    role: str
    heading: int  # the sentence with the innermost name in force, which may be itself
    parent: int  # the same, leaving itself out
    lead_in: int
    item: int


@dataclass(slots=True)
class Scope:
    """What a sentence has opened, and the context that holds inside it."""

    opener: Entry
    first: Entry | None  # the sentence after the opener
    heading: int
    lead_in: int
    item: int

    def holds(self, entry: Entry) -> bool:
        """Whether the scope is still open at this sentence."""
        return True


class HeadingScope(Scope):
    """A heading or a field's name holds until a name that is not narrower than it."""

    def holds(self, entry: Entry) -> bool:
        """Whether this sentence still stands under the heading."""
        opener, first = self.opener, self.first
        if entry.starts_line and opener.starts_line and entry.indent != opener.indent:
            if entry.indent > opener.indent:
                return True
            if entry.kind:
                return False
        if not entry.kind:
            if entry.starts_paragraph:
                return opener.stands_alone and (opener.kind < Kind.ITEM or entry is first)
            return opener.stands_alone or not entry.starts_line or (opener.kind <= Kind.ITEM and not opener.is_answered)
        if not opener.stands_alone:
            is_detail = entry.kind in (Kind.SIDE, Kind.ITEM, Kind.PROPERTY) and _is_narrower(entry, opener)
            if entry.starts_line and opener.kind == Kind.OTHER and self.item not in (NOTHING, opener.number):
                return False  # both are details of the item
            return (
                is_detail or (opener.kind == Kind.ITEM and entry.kind == Kind.OTHER and not entry.starts_line)
            ) and not entry.starts_paragraph
        assert first is not None
        if first.marker and not opener.marker and entry.marker == first.marker:
            return True  # its list
        if opener.kind == Kind.OTHER and _is_site(first):  # "Lung nodules:" above "Right upper lobe: 4 mm"
            return _is_site(entry) and (entry is first or not entry.starts_paragraph)
        if entry is not first and entry.starts_line and first.indent > opener.indent:
            return False
        stands_out = opener.is_capitals > entry.is_capitals or (
            not opener.ends_in_colon
            and not opener.has_value
            and not entry.stands_alone
            and opener.is_capitals >= entry.is_capitals
        )
        if entry.starts_paragraph and entry is not first and not first.starts_paragraph:
            if opener.kind >= Kind.ITEM and entry.kind != Kind.ITEM:
                return False
            if entry.kind not in (Kind.SIDE, Kind.ITEM) and opener.is_capitals <= entry.is_capitals:
                return False
        if opener.kind == Kind.ITEM or (opener.has_side and entry.has_side and entry.kind != Kind.ITEM):
            return entry.kind > Kind.ITEM
        if first.kind == Kind.SIDE and entry.kind in (Kind.REGION, Kind.ORGAN, Kind.OTHER) and not stands_out:
            return False
        return stands_out or _is_narrower(entry, opener) or (opener.kind == Kind.SIDE and entry.kind == Kind.ORGAN)


def _is_site(entry: Entry) -> bool:
    return entry.kind == Kind.ORGAN and entry.has_side and entry.has_value


def _is_narrower(entry: Entry, opener: Entry) -> bool:
    if entry.kind == Kind.SIDE:
        return not opener.has_side
    return entry.kind > opener.kind or (entry.kind == Kind.ITEM and opener.kind == Kind.OTHER and opener.stands_alone)


class ItemScope(Scope):
    """A numbered or bulleted item holds until the next of its list, a new paragraph or a heading."""

    def holds(self, entry: Entry) -> bool:
        """Whether this sentence still belongs to the item."""
        opener = self.opener
        if entry.starts_line and opener.starts_line and entry.indent > opener.indent + 1:
            return True
        if entry.marker:
            return entry.marker > opener.marker and (entry.indent >= opener.indent or not opener.starts_line)
        return not entry.starts_paragraph and not (entry.starts_line and Kind.NONE < entry.kind <= Kind.ITEM)


class ListScope(Scope):
    """A lead-in holds while the sentences are set like the first of its list."""

    def holds(self, entry: Entry) -> bool:
        """Whether this sentence is still in the list."""
        first = self.first
        assert first is not None
        if entry is first or (entry.starts_line and entry.indent > first.indent + 1):
            return True
        if not entry.starts_line:
            return entry.marker in (Marker.NONE, first.marker)
        if entry.indent < first.indent - 1 and first.starts_line:
            return False
        if first.marker:
            return entry.marker >= first.marker or (entry.kind == Kind.PROPERTY and not entry.starts_paragraph)
        if first.kind == Kind.ITEM:
            return entry.kind == Kind.ITEM or not (entry.starts_paragraph or Kind.NONE < entry.kind < Kind.ITEM)
        is_alike = entry.has_verb <= first.has_verb and bool(entry.kind) <= bool(first.kind)
        return is_alike and not entry.starts_paragraph and not entry.marker


def read_outline(entries: list[Entry]) -> list[Place]:
    """The place of each sentence of one section."""
    places: list[Place] = []
    stack = [Scope(entries[0], None, NOTHING, NOTHING, NOTHING)]
    for entry, following in zip(entries, [*entries[1:], None], strict=True):
        for depth in range(1, len(stack)):
            if depth == DEEPEST or not stack[depth].holds(entry):
                del stack[depth:]
                break
        top = stack[-1]
        parent, lead_in, item = top.heading, top.lead_in, top.item
        if entry.marker or (entry.starts_line and type(top) is ListScope and entry.kind != Kind.PROPERTY):
            item = entry.number
            stack.append(
                ItemScope(entry, following, parent, lead_in, item)
                if entry.marker
                else _LineScope(entry, following, parent, lead_in, item)
            )
        role, heading = STATEMENT, parent
        if entry.kind:
            scope = HeadingScope(entry, following, entry.number, lead_in, item)
            has_content = following is not None and scope.holds(following) and _is_below(following, entry)
            role = _role_of_name(entry, following if has_content else None)
            if role == ITEM or entry.kind == Kind.ITEM:
                item = scope.item = entry.number
            if role != STATEMENT:
                heading = entry.number
                stack.append(scope)
        elif following is not None and _is_below(following, entry):
            if entry.ends_in_colon or (entry.announces and (following.marker or following.kind == Kind.ITEM)):
                role = LEAD_IN
            elif (
                following.kind == Kind.PROPERTY
                and following.starts_line
                and not following.starts_paragraph
                and entry.stands_alone
            ):
                role, item = ITEM, entry.number  # "Left adrenal nodule", with its Size on the next line
                stack.append(HeadingScope(entry._replace(kind=Kind.ITEM), following, parent, lead_in, item))
        if role == LEAD_IN:
            stack.append(ListScope(entry, following, heading, entry.number, item))
        places.append(Place(role, heading, parent, lead_in, item))
    return places


class _LineScope(Scope):
    """An item with no marker holds for its line, and for the details below it."""

    def holds(self, entry: Entry) -> bool:
        is_detail = entry.kind == Kind.PROPERTY or entry.indent > self.opener.indent
        return not entry.starts_line or is_detail or (self.opener.kind == Kind.ITEM and entry.kind != Kind.ITEM)


def _is_below(entry: Entry, opener: Entry) -> bool:
    """False for the next item of the list that the opener is in."""
    return not opener.marker or entry.marker != opener.marker or entry.indent > opener.indent


def _role_of_name(entry: Entry, content: Entry | None) -> str:
    if entry.has_value:
        return FIELD
    if entry.kind == Kind.ITEM:
        return ITEM
    if content is None:
        return FIELD if entry.ends_in_colon else STATEMENT
    if entry.kind < Kind.ITEM:
        return HEADING
    if entry.kind == Kind.OTHER and _is_site(content) and not content.is_answered:
        return LEAD_IN
    if (
        (content.marker and not content.is_answered)
        or content.kind == Kind.ITEM
        or (entry.kind == Kind.OTHER and not content.kind)
    ):
        return LEAD_IN
    return ITEM if content.kind == Kind.PROPERTY else HEADING
