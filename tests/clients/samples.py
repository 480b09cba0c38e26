"""What the tests ask about."""

import base64

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "How much is the deposit?"
SENTENCES = ["The flat 😀 has two rooms.", "The security deposit is 900 euros.", "Pets are not allowed."]
LEASE = "\r\n".join(SENTENCES)
# About 7,000 tokens, which the model cannot read in two seconds on one thread.
ENDLESS = "Word upon word. " * 1750


def pdf(pages):
    """A PDF in base64, with one line of text on each page."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for line in pages:
        drawing = f"BT /F1 12 Tf 72 400 Td ({line}) Tj ET"
        resources = "/MediaBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {resources} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream")
    file, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(file)}\n%%EOF\n"
    return base64.b64encode((file + table + trailer).encode("ascii")).decode()


PAGES = ["The flat has two rooms.", *SENTENCES[1:]]
