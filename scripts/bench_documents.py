"""Times the reading of files, and compares their words with those that another reader finds.

python scripts/bench_documents.py target/release/ear-server FILE... [--password P] [--texts DIR]

OCR is off. A spreadsheet is compared with LibreOffice's CSV of each sheet, and any other office file with the PDF that
LibreOffice prints of it. That repeats a document's header on each page, so --as-text takes its plain text instead.
An EPUB is compared with Pandoc's text, and a saved page or a mail's body with what Chromium shows
(this needs playwright).
"""

import argparse
import email
import email.policy
import json
import re
import shutil
import subprocess
import tempfile
import time
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

RUNS = 3
AIM = 97
# Each Chinese character is a word.
WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")
LIMITS = {"text_bytes": 1 << 28, "unpacked_bytes": 1 << 28, "ocr_pages": 1, "memory_bytes": 2 << 30, "seconds": 60}
SHEETS = "csv:Text - txt - csv (StarCalc):9,34,76,1,,0,false,true,true,false,false,-1"
TEXTS = ["docx", "odt", "rtf"]
CONVERSIONS = {"xlsx": SHEETS, "xls": SHEETS, "ods": SHEETS} | dict.fromkeys([*TEXTS, "pptx", "odp", "html"], "pdf")
PEERED = {"pdf", "epub", "eml", "mhtml", *CONVERSIONS}


def timed(command: list[str], stdin: bytes = b"") -> tuple[bytes, float]:
    """The command's output, and its shortest time in seconds."""
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        output = subprocess.run(command, input=stdin, capture_output=True, check=False).stdout
        times.append(time.perf_counter() - started)
    return output, min(times)


def read(server: str, file: Path, password: str) -> tuple[Any, str, float]:
    """The parser's report, the text and the time, by the frames of crates/ingest/src/child/protocol.rs."""
    content = file.read_bytes()
    head = f"{json.dumps({'password': password or None, 'limits': LIMITS})}\n{json.dumps(['Extract', len(content)])}\n"
    output, seconds = timed([server, "--read-document"], head.encode() + content)
    line, _, payload = output.partition(b"\n")
    report: Any = json.loads(line)[0] if line else {"Failed": {"detail": "the parser crashed"}}
    return report, payload[: report.get("Extracted", {}).get("text_bytes", 0)].decode(), seconds


def words(text: str) -> Counter[str]:
    """Without punctuation, and whole where a hyphen breaks one at a line's end."""
    return Counter(WORD.findall(re.sub(r"-\n+", "", unicodedata.normalize("NFKC", text))))


def shown_text(page: Path) -> str:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as browsers:
        # A mail's pictures are on its sender's servers, which are not asked.
        tab = browsers.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        tab.goto(page.resolve().as_uri())
        return str(tab.evaluate("document.body.innerText"))


def mail_text(file: Path, folder: Path) -> str:
    """Its subject and body, as Python decodes them. Attachments are files of the other formats."""
    mail = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
    body = mail.get_body(("html", "plain"))
    text = body.get_content() if body else ""
    if body and body.get_content_subtype() == "html":
        page = folder / f"{file.name}.peer.html"
        page.write_text(text, encoding="utf-8-sig")
        text = shown_text(page)
    return f"{mail['subject'] or ''}\n{text}"


def peer_text(file: Path, kind: str, password: str, folder: Path, as_text: bool = False) -> tuple[str, float]:
    """With pdftotext's time. What LibreOffice made is kept in `folder`."""
    if kind == "pdf":
        output, seconds = timed(["pdftotext", "-upw", password, str(file), "-"])
        return output.decode(errors="replace"), seconds
    if kind == "epub":
        return subprocess.run(["pandoc", "--to", "plain", str(file)], capture_output=True, text=True).stdout, 0
    if kind in ("eml", "mhtml"):
        return mail_text(file, folder) if kind == "eml" else shown_text(file), 0
    form = "txt:Text (encoded):UTF8" if as_text and kind in TEXTS else CONVERSIONS[kind]
    folder /= f"{file.name}.peer.{form[:3]}"
    if not folder.exists():
        folder.mkdir(parents=True)
        convert = ["soffice", "--headless", "--convert-to", form, "--outdir", str(folder), str(file)]
        subprocess.run(convert, capture_output=True, check=True)
    made = sorted(folder.iterdir())
    texts = [peer_text(one, "pdf", "", folder)[0] if one.suffix == ".pdf" else one.read_text() for one in made]
    return "\n".join(texts), 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--password", default="", help="of the PDFs that have one")
    parser.add_argument("--texts", type=Path, help="a folder to keep the texts of both sides in")
    parser.add_argument(
        "--as-text", action="store_true", help="compare DOCX, ODT and RTF with LibreOffice's plain text"
    )
    options = parser.parse_args()

    counts: dict[str, list[tuple[int, int]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.texts or Path(scratch)
        for file in options.files:
            report, text, seconds = read(options.server, file, options.password if file.suffix == ".pdf" else "")
            if "Failed" in report:
                print(f"{file.name}: refused: {report['Failed']['detail']}")
                continue
            (folder / f"{file.name}.txt").write_text(text)
            document = report["Extracted"]["extracted"]
            kind, comparison = document["format"], ""
            if kind in PEERED:
                other, peer_seconds = peer_text(file, kind, options.password, folder, options.as_text)
                ours, theirs = words(text), words(other)
                counts[kind].append(((ours & theirs).total(), theirs.total()))
                comparison = f" (pdftotext {peer_seconds:.3f})" if peer_seconds else ""
                comparison += f"; {counts[kind][-1][0]} of the peer's {theirs.total()} words"
                if 100 * counts[kind][-1][0] < AIM * theirs.total():
                    comparison += f"; it lacks {(theirs - ours).most_common(8)}; warnings: {document['warnings']}"
            print(f"{file.name}: {len(text)} characters in {seconds:.3f} s{comparison}")
    for kind, pairs in counts.items():
        share = 100 * sum(shared for shared, _ in pairs) / max(1, sum(total for _, total in pairs))
        reached = sum(100 * shared >= AIM * total for shared, total in pairs)
        print(f"{kind}: {share:.1f}% of the peer's words; {reached} of {len(pairs)} files at {AIM}% or more")


if __name__ == "__main__":
    main()
