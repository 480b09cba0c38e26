"""The README's Python runs as it stands there."""

import subprocess
import sys
from pathlib import Path

import openpyxl

from samples import LEASE


def test_the_quickstart_uploads_asks_and_runs_a_batch(url, tmp_path):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    program = readme.split("```python\n")[1].split("```")[0].replace("http://127.0.0.1:8080", url)
    (tmp_path / "leases").mkdir()
    (tmp_path / "leases/flat.txt").write_text(LEASE)
    printed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    assert printed.split()[0] in (b"answered", b"no_evidence", b"incomplete")
    header, *rows = openpyxl.load_workbook(tmp_path / "results.xlsx")["Answers"].values
    assert header[:3] == ("file", "question", "value")
    assert [row[0] for row in rows] == ["flat.txt"] * 2 and all(row[2] is not None for row in rows)
