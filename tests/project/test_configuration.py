"""The docs name the variables that the code reads."""

import re
from pathlib import Path

from clsi_server.config import Config
from clsi_server.limits import Limits

DOCS = Path(__file__).parents[2] / "docs"


def test_the_docs_name_every_variable_and_no_other():
    text = (DOCS / "deployment.md").read_text() + (DOCS / "api.md").read_text()
    of_the_server = (Config.model_fields.keys() - {"limits"}) | {f"limits_{name}" for name in vars(Limits())}

    assert set(re.findall(r"CLSI_([A-Z_]*[A-Z])\b", text)) == {"URL", "KEY", *map(str.upper, of_the_server)}
