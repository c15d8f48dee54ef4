import re
from pathlib import Path


def test_the_library_pages_examples_run_in_order():
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")
    names = {}

    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)

    assert names["errors"]["svd"] <= names["errors"]["spqr"] <= names["errors"]["scra"]
