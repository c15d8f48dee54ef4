import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import CLSI, environment


@pytest.mark.parametrize(
    ("extra", "module", "arguments"),
    [
        ("mcp", "mcp", ["mcp"]),
        ("files", "mdit_py_plugins", ["import", "page.md", "--sections"]),
        ("embed", "onnxruntime", ["serve"]),
    ],
)
def test_a_missing_extra_is_refused_with_a_command_that_works_in_any_folder(server, tmp_path, extra, module, arguments):
    (tmp_path / "page.md").write_text("# Tides\n\nThe moon pulls them.\n")
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules[{module!r}] = None\n")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    variables = environment(PYTHONPATH=path, CLSI_URL=server.url, CLSI_EMBEDDER="owner/model")

    done = subprocess.run(
        [CLSI, *arguments], cwd=tmp_path, env=variables, input="", capture_output=True, text=True, timeout=60
    )

    assert done.returncode == 1
    assert f" {Path(sys.executable).parent}/python" in done.stderr
    assert done.stderr.endswith(f" -m pip install 'clsi-search[{extra}]'\n")
    assert "Value error" not in done.stderr
