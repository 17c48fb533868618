"""Draw items from the warehouse for people to label or audit, with what the model in use says of them."""

from radevents.errors import UsageError
from radevents.extractors.declaration import Task
from radevents.lake.database import literal, open_warehouse
from radevents.text.labels import Label
from radevents.training.trials import Trials

WHOLE = "select report_key, 0 as start_char, length(text) as end_char from reports"
MENTIONS = "select report_key, attr_start as start_char, attr_end as end_char from events where attr is not null"
ADVISED = "select report_key, start_char, end_char from recommendations"


def output_of(task: Task) -> str:
    """SQL for the items that the warehouse has output for."""
    if task.kind == "report":
        return f"{WHOLE} semi join (from report_labels where task = {literal(task.name)}) using (report_key)"
    if task.extractor == "recommendations":
        return ADVISED if task.has_values else f"{WHOLE} semi join recommendations using (report_key)"
    if task.name == "role":
        return "select report_key, start_char, end_char from sentences"
    if task.kind == "links":
        return f"{WHOLE} semi join temporal_events using (report_key)"
    return MENTIONS if task.has_values else f"{WHOLE} where language = 'en'"


def draw(trials: Trials, items: str) -> list[Label]:
    """The items that a query gives, as labels that say nothing yet."""
    query = f"""
        select reports.* exclude (death_date)
            replace (report_time::varchar as report_time, updated_time::varchar as updated_time),
            start_char, end_char, fold
        from ({items}) join reports using (report_key) join corpus_folds using (report_key)
        order by report_key, start_char
    """
    with open_warehouse(trials.label_store.home) as connection:
        rows = connection.sql(query).to_arrow_table().to_pylist()
    return [
        Label(trials.task.name, row, row.pop("start_char"), row.pop("end_char"), fold=row.pop("fold")) for row in rows
    ]


def predicted(trials: Trials, items: list[Label], **options: str) -> list[Label]:
    """The items as the champion labels them, if the task has one."""
    if not items:
        raise UsageError("the warehouse has nothing of that kind to export")
    return trials.champion(**options).predict(trials.task, trials.items(items)) if trials.has_champion else items


def collection(trials: Trials, number: int) -> list[Label]:
    """For recommendations, only the reports in which the high-recall model finds one."""
    task, items = trials.task, output_of(trials.task) if trials.has_champion else WHOLE
    if task.name == "recommendation":
        items = "select report_key, start_char, end_char from sentences"
        items += " where report_key in (select report_key from recommendation_candidates)"
    within = f"from ({items}) semi join (from corpus_folds where collection = {number}) using (report_key)"
    return predicted(trials, draw(trials, within), operating_point="high_recall")


def sample(trials: Trials, size: int, seed: int) -> list[Label]:
    """Random rows of output, the same ones for the same seed."""
    items = f"from ({output_of(trials.task)}) order by md5(concat(report_key, start_char, {seed})) limit {size}"
    return predicted(trials, draw(trials, items))
