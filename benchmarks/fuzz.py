"""Feed each parser damaged input: python benchmarks/fuzz.py PARSER SECONDS

A parser may refuse, but must not crash or take more than five seconds. Inputs that break this are kept in the current
folder.
"""

import base64
import json
import random
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from radevents.errors import RadeventsError, describe
from radevents.ingest.contract import conform
from radevents.ingest.files import read_files
from radevents.labels.brat import read_brat
from radevents.labels.conll import read_conll
from radevents.settings import Settings, Source

PAGE = base64.b64encode(b"<p>No <b>mass</b>.</p>").decode()
REPORT = {"resourceType": "DiagnosticReport", "id": "1", "status": "final", "issued": "2026-01-02T03:04:05+01:00"}
REPORT |= {"subject": {"reference": "Patient/1"}, "presentedForm": [{"contentType": "text/html", "data": PAGE}]}  # type: ignore[dict-item]
NOTE = {
    "resourceType": "DocumentReference",
    "id": "2",
    "content": [{"attachment": {"data": PAGE}}],
    "type": {"text": "CT"},
}
SEEDS = {
    "csv": 'Title\nreport_id,line,exam date,exam time,updated,text\n1,1,13/1/26,14.30,2026-01-02T03:04Z,"A ""b""\nc"\n2,1,5 Jan 2026,1430,46095.5,d\n',
    "tsv": 'report_id\tdate\ttext\n1\t202601021430+0100\t"A\n2\tMarch 3, 2026 3 PM EST\tb"\n',
    "hl7": "\x0bMSH|^~\\&|a|b|||2026||ORU^R01|1|P|2.5||||||8859/1\rPID|||1^^^H^MR~2||A^B\rOBR|1||A1|1^CT|||2026010109\r"
    f"OBX|1|FT|||a\\.br\\b\\X41\\~c||||||F\rOBX|2|ED|||^text^html^Base64^{PAGE}\r\x1c\r",
    "json": json.dumps({"resourceType": "Bundle", "entry": [{"resource": REPORT}, {"resource": NOTE}]}),
    "jsonl": json.dumps(REPORT) + '\n{"report_id": 1, "text": "a", "date": null}\n' + json.dumps(NOTE),
    "html": "<html><head><title>a</title></head><p>A &lt; b<br><pre> c</pre><![CDATA[d]]><table><tr><td>e</table>",
    "rtf": r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}}\uc1 Na\'efve \u229?\par b}",
    "ann": "T1\tLoc 0 4;5 9\tleft base\nT2\tAttr 10 14\tmass\nR1\tLocation Arg1:T2 Arg2:T1\nA1\tHedge T2\n#1\ta T1\tb\n",
    "conll": "1\tleft\t_\tLoc\tLoc\tReport=a|Outer=%5B%5D\t2\tDEP\n2\tbase\t_\tLoc\tLoc\tMark=%5B0,0,%5B%5D,%5B%5D%5D\t3\tL\n3\tm\t_\tA\tA\t_\t0\tROOT\n",
}
PIECES = [*'\0\r\n\t"\\|^~&<>{}[]:,;.-+/0199', "null", "[]", "{}", "é", "\ud800", "MSH|", "OBR|", "9" * 30]


def damage(seed: str, chance: random.Random) -> bytes:
    text = seed
    for _ in range(chance.randint(1, 6)):
        start = chance.randrange(len(text) + 1)
        end, other = start + chance.choice((0, 0, 1, 3, 12)), chance.randrange(len(text) + 1)
        piece = chance.choice([*PIECES, "", "", text[other : other + 15], text[other : other + 15]])
        text = text[:start] + piece * (2000 if chance.random() < 0.01 else 1) + text[end:]
    return text.encode(chance.choice(["utf-8"] * 8 + ["utf-16", "cp1252"]), "backslashreplace")


def main() -> int:
    kind, deadline, chance = sys.argv[1], time.monotonic() + float(sys.argv[2]), random.Random(0)
    tries, faults = 0, set()
    signal.signal(signal.SIGVTALRM, lambda *_: sys.exit("hang"))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / f"a.{kind}"
        path.with_suffix(".txt").write_text("left base mass")
        parsers: dict[str, Callable[[], object]] = {
            "ann": lambda: read_brat(path),
            "conll": lambda: list(read_conll(path)),
        }
        parse = parsers.get(
            kind, lambda: list(conform(lambda: read_files([path], Source(), path.parent), "a", Settings()))
        )
        while time.monotonic() < deadline:
            path.write_bytes(damage(SEEDS[kind], chance))
            tries += 1
            signal.setitimer(signal.ITIMER_VIRTUAL, 5)
            try:
                with suppress(RadeventsError):
                    parse()
            except (Exception, SystemExit) as error:
                if describe(error) not in faults:
                    faults.add(describe(error))
                    Path(f"fault-{len(faults)}.{kind}").write_bytes(path.read_bytes())
    print(f"{kind}: {tries:,} inputs, {len(faults)} kinds of fault", *faults, sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
