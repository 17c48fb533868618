"""Time each page of the workbench over a home: python benchmarks/workbench.py HOME"""

import socket
import statistics
import sys
import time
from threading import Thread
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from radevents.lake.home import Home
from radevents.web.app import build_server, prepare
from radevents.web.warehouse import Reader

# Each is opened five times, with other keys. The answer to one address is kept, so only its first time counts.
PAGES = (
    *("/", "/?split=modality&period=10_years", "/worklist", "/worklist?criticality=important&skip=400", "/quality"),
    *("/search", "/search?q={patient_id}", "/search?concept=nodule", "/search?organ=lung&from_mm=6"),
    *("/search?category=BI-RADS+3", "/search?q=nodule", "/search?q=the", "/search?q=zebra"),
    *("/reports/{report_key}", "/patients/{patient_key}", "/review", "/review?queue=pna", "/review/answers"),
    "/try?example=1",
)
KEYS = """
    select report_key, patient_key, url_encode(patient_id) as patient_id from report_index
    where report_key in (select report_key from recommendations) and patient_key is not null order by report_key limit 5
"""


def main(home: Home) -> None:
    reader, listener = Reader(home), socket.create_server(("127.0.0.1", 0))
    Thread(target=build_server(reader, "timing").run, args=([listener],), daemon=True).start()
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    browser = build_opener(HTTPCookieProcessor(), ProxyHandler({}))
    browser.open(f"{address}/try?token=timing").read()
    wall = time.perf_counter()
    prepare(reader.current())
    print(f"Preparing a published version took {time.perf_counter() - wall:.1f} s.")
    keys = reader.current().rows(KEYS)
    print(f"{'seconds':45} first  median  median CPU")
    for page in PAGES:
        walls, cpus = [], []
        for key in keys:
            wall, cpu = time.perf_counter(), time.process_time()
            browser.open(address + page.format(**key)).read()
            walls.append(time.perf_counter() - wall)
            cpus.append(time.process_time() - cpu)
        print(f"{page:45} {walls[0]:5.2f}  {statistics.median(walls):6.2f}  {statistics.median(cpus):6.2f}")


if __name__ == "__main__":
    main(Home.at(sys.argv[1]))
