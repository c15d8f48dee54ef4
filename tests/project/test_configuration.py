"""The configuration reference says what the code does."""

import re
from pathlib import Path

from clsi_server.config import Config
from clsi_server.limits import Limits

PAGE = Path(__file__).parents[2] / "docs" / "deployment.md"


def test_the_reference_lists_every_variable_and_each_numeric_default():
    documented = dict(re.findall(r"^\| `CLSI_(\w+)` \| (.*?) \|", PAGE.read_text(), re.MULTILINE))
    defaults = {name.upper(): field.default for name, field in Config.model_fields.items() if name != "limits"}
    defaults |= {f"LIMITS_{name.upper()}": value for name, value in vars(Limits()).items()}
    numeric = {name: value for name, value in defaults.items() if isinstance(value, int | float)}

    assert documented.keys() == defaults.keys()
    assert {name: float(documented[name]) for name in numeric} == numeric
