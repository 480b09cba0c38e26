"""Writes the PDFs in tests/fixtures, or with a path, the 300-page file of the benchmark. It needs reportlab."""

import random
import sys
from pathlib import Path

from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfgen.canvas import Canvas

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
WORDS = "the tenant shall pay rent to landlord on first day of each month and keep flat in good repair".split()


def lease(path: Path, encryption: StandardEncryption | None) -> None:
    """A sentence runs from page 1 to page 3, across a page with no text."""
    canvas = Canvas(str(path), invariant=True, encrypt=encryption)
    registerFont(UnicodeCIDFont("STSong-Light"))
    canvas.setFont("STSong-Light", 12)
    canvas.drawString(72, 700, "租金每月九百元。")
    canvas.setFont("Helvetica", 12)
    canvas.drawString(72, 686, "Rent is due on the")
    canvas.showPage()
    canvas.showPage()
    canvas.drawString(72, 700, "first day of each month. Pets are not allowed.")
    canvas.save()


def long(path: Path) -> None:
    """Two columns of 60 lines a page, under a running header."""
    canvas, chance = Canvas(str(path), invariant=True), random.Random(1)
    for page in range(1, 301):
        canvas.setFont("Times-Roman", 9)
        canvas.drawString(50, 810, f"Lease, page {page}")
        for left in (50, 310):
            for line in range(60):
                canvas.drawString(left, 770 - 12 * line, " ".join(chance.choices(WORDS, k=9)))
        canvas.showPage()
    canvas.save()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        long(Path(sys.argv[1]))
    else:
        lease(FIXTURES / "lease.pdf", None)
        lease(FIXTURES / "locked.pdf", StandardEncryption("sesame", strength=128))
