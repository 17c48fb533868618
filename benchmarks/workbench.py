"""Time each page of the workbench over a home: python benchmarks/workbench.py HOME

It saves nothing, but its visits go into the home's audit log.
"""

import os
import socket
import statistics
import sys
import time
from itertools import cycle
from threading import Thread
from urllib.request import HTTPCookieProcessor, OpenerDirector, ProxyHandler, build_opener

import psutil

from radevents.lake.home import Home
from radevents.web.app import build_server, prepare, prepare_tables
from radevents.web.reader import Reader

SEARCHES = (
    *("", "q={patient_id}", "q={report_id}", "q=the", "q=nodule", "q=plunges", "q=zebra", "q=no+pleural+effusion"),
    *("q=the+the", "q=nodule&skip=20000", "concept=nodule", "concept=nodule&certainty=any", "organ=lung", "from_mm=6"),
    *("category=BI-RADS+3", "radiologist={radiologist}", "organ=lung&from_mm=6&to_mm=8", "organ=brain&from_mm=9000"),
    "q=upper+lobe&concept=nodule&organ=lung&from_mm=6&modality=CT",
    "q=of+the&certainty=certainly_negative",
)
# Each is opened five times, with other keys.
PAGES = (
    *("/", "/?split=modality&period=10_years", "/?modality=CT&concept=nodule", "/quality"),
    *("/quality?radiologist={radiologist}", "/worklist", "/worklist?criticality=important&skip=400"),
    *("/worklist?skip=100000", "/worklist?list=advice", "/worklist?list=calls", "/worklist?patient={patient_id}"),
    *("/worklist?patient=smith", "/worklist.csv?view=pending", "/worklist.xlsx?view=pending"),
    *(f"/search?{query}" for query in SEARCHES),
    *("/reports/{report_key}", "/patients/{patient_key}", "/review", "/review?queue=pna"),
    *("/review?queue=disagreements", "/review/answers", "/try?example=1"),
)
LONGEST_EXPORTS = ("/worklist.csv", "/worklist.xlsx")
KEYS = """
    select
        report_key, patient_key, url_encode(patient_id) as patient_id, url_encode(report_id) as report_id,
        (select url_encode(mode(radiologist)) from report_index) as radiologist
    from report_index
    where report_key in (select report_key from recommendations) and patient_key is not null order by report_key limit 5
"""


class Stopwatch:
    """Seconds on the clock and of CPU, since it was made."""

    def __init__(self) -> None:
        self.wall, self.cpu = time.perf_counter(), time.process_time()

    def read(self) -> tuple[float, float]:
        """Both, as they stand now."""
        return time.perf_counter() - self.wall, time.process_time() - self.cpu


def timed(browser: OpenerDirector, address: str) -> tuple[float, float]:
    """Seconds until the whole answer is read, and CPU seconds."""
    watch = Stopwatch()
    browser.open(address).read()
    return watch.read()


def main(home: Home) -> None:
    """Print a line for each page, then for the longest exports, and for the pages just after a night."""
    reader, listener, watch = Reader(home), socket.create_server(("127.0.0.1", 0)), Stopwatch()
    reader.prepare(prepare_tables)
    megabytes = psutil.Process().memory_info().rss / 1e6
    print("Starting took {:.1f} s ({:.1f} CPU s), and left {:,.0f} MB in use.".format(*watch.read(), megabytes))
    reader.prepare(prepare)
    Thread(target=build_server(reader, "timing").run, args=([listener],), daemon=True).start()
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    browser = build_opener(HTTPCookieProcessor(), ProxyHandler({}))
    browser.open(f"{address}/try?token=timing").read()
    keys = reader.current().rows(KEYS)
    print(f"{'seconds':70} first  median  first CPU  median CPU")
    for page in PAGES:
        walls, cpus = zip(*(timed(browser, address + page.format(**key)) for key in keys), strict=True)
        middle = statistics.median
        print(f"{page:70} {walls[0]:5.2f}  {middle(walls):6.2f}  {cpus[0]:9.2f}  {middle(cpus):10.2f}")
    for page in LONGEST_EXPORTS:
        watch, answer = Stopwatch(), browser.open(address + page)
        begun, size = watch.read()[0], len(answer.read()) / 1e6
        print(
            "{} began after {:.2f} s, and its {:.0f} MB took {:.1f} s ({:.1f} CPU s).".format(
                page, begun, size, *watch.read()
            )
        )

    os.utime(home.warehouse)  # as a night leaves it
    watch, preparing, walls_meanwhile = Stopwatch(), Thread(target=reader.prepare, args=(prepare,)), []
    preparing.start()
    for page in cycle(PAGES):
        walls_meanwhile.append(timed(browser, address + page.format(**keys[0]))[0])
        preparing.join(1)
        if not preparing.is_alive():
            break
    print(
        f"After a night the new version was ready in {watch.read()[0]:.0f} s. Meanwhile the first page took "
        f"{walls_meanwhile[0]:.2f} s, the median one {statistics.median(walls_meanwhile):.2f} s and the slowest "
        f"{max(walls_meanwhile):.2f} s."
    )


if __name__ == "__main__":
    main(Home.at(sys.argv[1]))
