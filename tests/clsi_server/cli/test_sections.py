"""`--sections` and `--exclude`, and how sections are ranked."""

import json

from tests.calls import ok


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def ids(client, q="", **parameters):
    return [hit["id"] for hit in ok(client.get("/search", params={"q": q, "limit": 100, **parameters}))["hits"]]


def test_a_folder_gives_each_pages_sections_once(clsi, client, tmp_path):
    left_out = "a.txt", "_sources/a.rst.txt", "genindex.html", "drafts/b.md", "x/b.old.md", "api/v1/c.md"
    write(tmp_path / "docs", dict.fromkeys(left_out, "Left out."))
    write(tmp_path / "docs", {"a.html": "<h1 id=a>A</h1>x<h2 id=b>B</h2>y", "v1/c.mdx": "# C", "d.rst": "D\n=\n"})
    (tmp_path / "docs/index.html").symlink_to("a.html")
    flags = "--sections", "--exclude", "drafts/", "--exclude", "*.old.*", "--exclude", "api/v1"

    outcome = json.loads(clsi("import", "docs", *flags, "--json").stdout)

    assert (outcome["count"], outcome["files"]) == (4, 3)
    assert ids(client) == ["a.html#a", "a.html#b", "d.rst#d", "v1/c.mdx#c"]

    write(tmp_path / "docs", {"a.html": "<h1 id=a>A</h1>x<h2 id=e>E</h2>y"})
    clsi("sync", "docs", *flags)

    assert ids(client) == ["a.html#a", "a.html#e", "d.rst#d", "v1/c.mdx#c"]


def test_the_first_hits_come_from_several_pages_and_release_notes_give_way(client):
    def section(page, anchor, title, text):
        return {"id": f"{page}#{anchor}", "page": page, "anchor": anchor, "title": title, "headings": [], "text": text}

    words = "Cancel a running query"
    documents = [section("admin.md", anchor, "Signals", f"{words} now.") for anchor in "abc"]
    documents += [section("faq.md", "a", "Signals", f"{words} from any other session.")]
    documents += [section("changelog.md", "a", "Signals", f"{words} 15.")]
    documents += [section("zoo.md", "a", "Animals", "Cats nap."), section("zoo.md", "b", "Animals", "Dogs nap.")]
    ok(client.post("/documents", json=[each | {"headings": ["Manual"]} for each in documents]))

    everything = ids(client, "cancel running query")

    assert everything[:2] == ["admin.md#a", "faq.md#a"]
    assert [ids(client, "cancel running query", limit=1, offset=at)[0] for at in range(5)] == everything
    assert ids(client, "cancel running query", mode="keyword")[-1] == "faq.md#a"
    assert ids(client, "cancel query 15")[0] == "changelog.md#a"
