import re
from pathlib import Path

from clsi_client import Client

PAGE = Path(__file__).parents[2] / "docs" / "clients.md"


def test_the_pages_examples_run_and_the_langchain_retriever_finds_a_passage(
    server, collection, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    text = PAGE.read_text().replace("http://127.0.0.1:8000", server.url).replace('"books"', repr(collection))
    names = {"__name__": __name__}

    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)

    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["1", "7"]
    (document,) = names["documents"]
    assert document.id == "1" and "The moon pulls the tides." in document.page_content
    Client(server.url).collection(collection).drop()
