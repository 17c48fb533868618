"""Ask a person about one item at a time, and keep the answer as a label."""

import secrets
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from radevents.ingest.contract import key_of
from radevents.labels.finding_details import NOT_STATED, value_of
from radevents.text.labels import Label
from radevents.web.accounts import ADJUDICATE, REVIEW
from radevents.web.highlights import Span, pieces
from radevents.web.questions import Place, Question, counting, last_of_each
from radevents.web.request_context import PAGE_ROWS, RequestContext
from radevents.web.review_queues import DISAGREEMENTS, Reviewer, ReviewQueues

BROWSER_COOKIE = "radevents_browser"
GONE = "The warehouse has no such item. Its report may have been corrected or withdrawn."


def show(context: RequestContext) -> Response:
    """One item. A queue's address leads to its next item's own, so that Back returns to the same item."""
    if context.warehouse.is_read_only:
        return context.show("review")
    queues, reviewer = context.warehouse.gathered(ReviewQueues), _reviewer(context)
    place = _place(context) if context["report"] else None
    queue = context["queue"] if context["queue"] in (*queues.names, DISAGREEMENTS) else "" if place else queues.names[0]
    if context["skip"] or not (place or context["end"]):
        response: Response = RedirectResponse(
            _address(queue, queues.next_item(queue or queues.names[0], reviewer, place)), 303
        )
    else:
        response = _show_item(context, queues, reviewer, queue, place)
    if context.person.known_by == "token":
        response.set_cookie(BROWSER_COOKIE, reviewer.id, httponly=True, samesite="lax")
    return response


def _show_item(
    context: RequestContext, queues: ReviewQueues, reviewer: Reviewer, queue: str, place: Place | None
) -> Response:
    disagreements, values = queues.disagreements(reviewer.reads_double), {}
    if place:
        question = _question(queues, place)
        context.audit("opened a review item", (question.item.report.get("patient_key"), place.report))
        if context.may(REVIEW):
            queues.visit(queue, reviewer, place)
        if queue == DISAGREEMENTS and place in disagreements:
            question.prediction = disagreements[place][0] or question.prediction
        label = counting(question.answers)
        is_final = queue == DISAGREEMENTS or bool(label and label.is_adjudication)
        is_judging = queue == DISAGREEMENTS and place in disagreements and context.may(ADJUDICATE)
        answers = question.answers if is_judging else visible_answers(context, question.answers)
        values = {
            "question": question,
            "task": queues.store.task(place.task),
            "text": pieces(question.item.text, _spans(question, queues.store.task(place.task).kind)),
            "version": key_of(question.item.text),
            "is_final": is_final,
            "may_answer": context.may(ADJUDICATE if is_final else REVIEW) and may_overrule(context, label),
            "adjudication": label if label and label.is_adjudication else None,
            "answers": last_of_each(answers),
            "labelled": len(queues.answers(place.task)),
        }
    waiting = [queues.store.task(item.task) for item, (_, is_settled) in disagreements.items() if not is_settled]
    previous = queues.previous(queue, reviewer, place) if queue else None
    return context.show(
        "review",
        queues=queues.names,
        queue=queue,
        disputes=sum(task.has_values for task in waiting),
        marked_disputes=sum(not task.has_values for task in waiting),
        previous=previous and _address(queue, previous),
        saved=saved_answer(context),
        **values,
    )


def save(context: RequestContext) -> Response:
    """Store an answer, then go on in the queue, or back to the report or the list that it was given from."""
    context.require(REVIEW)
    queues, reviewer, place = context.warehouse.gathered(ReviewQueues), _reviewer(context), _place(context)
    queue = context["queue"] if context["queue"] in (*queues.names, DISAGREEMENTS) else ""
    with queues.lock:
        question = _question(queues, place)
        if context["version"] != key_of(question.item.text):
            raise HTTPException(409, "Nothing was saved: that report has changed since the page was loaded.")
        # A form with several fields names each after its task, and an empty one says that the report states nothing.
        written = (context[place.task] or NOT_STATED) if place.task in context.fields else context["value"]
        value = value_of(queues.store.task(place.task), written)
        earlier, unseen = counting(question.answers), question.answers[context.number("seen") :]
        is_final = queue == DISAGREEMENTS or bool(earlier and earlier.is_adjudication)
        if earlier and unseen and all(label.annotator == context.who for label in unseen):
            # A second key or click on the same page. The first stands, and the next page says which it was.
            outcome = {"saved": earlier.id, "kept": int(earlier.value != value)}
        else:
            if any(label.is_adjudication for label in unseen):
                raise HTTPException(409, "Nothing was saved: this item has been adjudicated since the page was loaded.")
            if is_final:
                context.require(ADJUDICATE)
            if earlier and not may_overrule(context, earlier):
                raise HTTPException(403, f"Nothing was saved: only {earlier.annotator} can change their adjudication.")
            outcome = {"saved": queues.save(question, value, context.who, is_final).id}
        if queue:
            queues.visit(queue, reviewer, place, is_latest=True)
            return context.redirect(_address(queue, queues.next_item(queue, reviewer, place), **outcome))
    if context["back"] == "report":
        return context.redirect(f"/reports/{place.report}?{urlencode(outcome)}#{place.task}-{place.start}")
    return context.redirect(f"/review/answers?{urlencode(outcome)}")


def list_answers(context: RequestContext) -> Response:
    """The last answer that this person gave to each item, newest first."""
    if context.warehouse.is_read_only:
        return context.show("review")
    answers = []
    for labels in context.warehouse.gathered(ReviewQueues).answers().values():
        if mine := [label for label in labels if label.annotator == context.who and label.value]:
            answers.append((mine[-1], counting(labels)))
    answers.sort(key=lambda pair: pair[0].created_at, reverse=True)
    shown = answers[context.number("skip") :][:PAGE_ROWS]
    if shown:
        keys = ((label.report.get("patient_key"), label.report["report_key"]) for label, _ in shown)
        context.audit("listed their answers", *keys)
    return context.show(
        "answers", answers=shown, total=len(answers), saved=saved_answer(context), reads_double=reads_double(context)
    )


def saved_answer(context: RequestContext) -> tuple[Label, Label | None] | None:
    """The stored label that the address says was just saved, and another person's that it has replaced."""
    if not context["saved"] or context.warehouse.is_read_only:
        return None
    for labels in context.warehouse.gathered(ReviewQueues).answers().values():
        mine = [number for number, label in enumerate(labels) if label.annotator == context.who]
        if mine and (label := labels[mine[-1]]).id == context["saved"]:
            before = counting(labels[: mine[-1]])
            is_replaced = before and before.annotator != label.annotator and before.value != label.value
            return label, before if is_replaced and not reads_double(context) else None
    return None


def reads_double(context: RequestContext) -> bool:
    """Whether the settings ask for every item to be read by several people."""
    return context.request.app.state.settings.double_reading


def visible_answers(context: RequestContext, answers: list[Label]) -> list[Label]:
    """Of one item's answers, those that this person may see. A double reader sees none before giving their own."""
    has_answered = any(label.annotator == context.who for label in answers)
    is_settled = any(label.is_adjudication for label in answers)
    return [] if reads_double(context) and context.may(REVIEW) and not (has_answered or is_settled) else answers


def may_overrule(context: RequestContext, label: Label | None) -> bool:
    """Only an adjudicator changes an adjudication. The token gives nobody that role, so there it is whoever made it."""
    if not label or not label.is_adjudication:
        return True
    if context.person.known_by == "token":  # someone with no name yet is asked for it, and judged on saving
        return context.who.casefold() in ("", label.annotator.casefold())
    return context.may(ADJUDICATE)


def _reviewer(context: RequestContext) -> Reviewer:
    browser = context.request.cookies.get(BROWSER_COOKIE) or secrets.token_hex(8)
    identity = browser if context.person.known_by == "token" else context.person.name
    return Reviewer(identity, context.who, reads_double(context))


def _place(context: RequestContext) -> Place:
    return Place(context["task"], context["report"], context.number("start"))


def _question(queues: ReviewQueues, place: Place) -> Question:
    if question := queues.question(place):
        return question
    raise HTTPException(404, GONE)


def _address(queue: str, place: Place | None, **outcome: object) -> str:
    fields = {"queue": queue, **(place._asdict() if place else {"end": 1}), **outcome}
    return "/review?" + urlencode({name: value for name, value in fields.items() if value})


def _spans(question: Question, kind: str) -> list[Span]:
    item = question.item
    if kind != "report":
        return [Span(item.start, item.end, "asked", anchor="asked")]
    lines = (question.prediction.rationale or "").splitlines()
    places = sorted((item.text.find(line), len(line)) for line in lines if line in item.text)
    return [Span(at, at + size, "asked", anchor="asked" * (not n)) for n, (at, size) in enumerate(places)]
