"""Files cut at their headings. The pages have the shapes that their generators write."""

import io

import docx
import pypdf
import pytest
from docx.oxml import OxmlElement
from docx.oxml.ns import qn

from clsi_server.errors import InvalidInput
from clsi_server.formats.sections import read_sections
from tests.pdfs import pdf_of


def read(kind, content):
    data = content.encode() if isinstance(content, str) else content
    return read_sections(lambda: io.BytesIO(data), kind, None, f"guide/page.{kind}")


def sections(kind, content):
    documents, warnings = read(kind, content)
    assert warnings == ()
    assert len({each["id"] for each in documents}) == len(documents)
    assert all(each["title"] == each["headings"][-1] for each in documents)
    return [(each["anchor"], " > ".join(each["headings"]), each["text"]) for each in documents]


SPHINX = """<title>os.path — Paths — Python 3 documentation</title>
<div class="related" role="navigation"><h3>Navigation</h3><a href="genindex.html">index</a></div>
<div class="body" role="main"><section id="module-os.path"><span id="paths"></span>
<h1><code>os.path</code> — Paths<a class="headerlink" href="#module-os.path">¶</a></h1><p>On <b>path</b>names.</p>
<div class="toctree-wrapper"><ul><li><a href="a.html">Alpha</a><li><a href="b.html">Beta</a></ul></div>
<dl class="py class">
<dt class="sig" id="os.Path"><em>class </em>os.Path(text)<a class="headerlink" href="#os.Path">¶</a>
</dt><dd><p>A path.</p><dl class="py method"><dt id="os.Path.join">join(*parts)</dt><dt id="os.Path.add">add(part)</dt>
<dd><p>Joins.</p><pre>if a:\n    b</pre></dd></dl><p>It is frozen.</p></dd></dl><p>That is all.</p>
<section id="navigation"><h2>Navigation</h2><p>Use cd.</p><dl><dt>cwd</dt><dd>Here.</dd></dl></section></section></div>
<div class="sphinxsidebar"><h3>This Page</h3></div><div class="footer">Copyright</div>"""
DOCBOOK = """<title>20.4. Resources</title><div class="navheader"><table><tr><th>Chapter 20</th></tr></table></div>
<div class="sect1" id="RESOURCE">
<div class="titlepage"><div><div><h2 class="title">20.4. Resources</h2></div></div></div>
<div class="toc"><dl class="toc"><dt><a href="#MEMORY">20.4.1. Memory</a></dt></dl></div><p>Limits.</p>
<div class="sect2"><div class="titlepage"><div><div><h3 class="title"><a name="MEMORY"></a>Memory</h3></div></div></div>
<dl class="variablelist"><dt id="GUC-WORK-MEM"><span class="term"><code>work_mem</code> (<code>integer</code>)
<a id="id-1.6" class="indexterm"></a></span></dt><dd><p>For sorts.</p><div class="note"><h3 class="title">Note</h3>
<p>Per node.</p></div></dd></dl></div></div><div class="navfooter">Prev</div>"""
ASCIIDOC = """<title>git-stash(1)</title><div id="header"><h1>git-stash(1) Manual Page</h1><h2>NAME</h2>
<div class="sectionbody"><p>git-stash - Stash changes</p></div>
<div id="toc"><div id="toctitle">Contents</div></div></div>
<div id="content"><div class="sect1"><h2 id="_options">OPTIONS</h2><div class="sectionbody"><dl>
<dt class="hdlist1">-a</dt><dd>All.</dd>
<dt class="hdlist1"><a id="def_ref"></a>ref</dt><dd>A name.</dd></dl></div></div>
</div><div id="footer"><div id="footer-text">Last updated</div></div>"""
MKDOCS = """<title>Setup - Site</title><header class="md-header">Site</header><main class="md-main">
<div class="md-sidebar"><nav>Home</nav></div><article class="md-content__inner"><h1 id="setup">Setup
<a class="headerlink" href="#setup">&para;</a></h1><p>First.</p><h2 id="pip">With pip</h2><p>Run it.</p>
<aside class="md-source-file">Yesterday</aside></article></main><footer>Made with</footer>"""
DOCUSAURUS = """<title>Intro | Site</title><nav class="navbar">Site</nav><aside>Sidebar</aside><main><article>
<nav class="theme-doc-breadcrumbs">Docs</nav><div><button>On this page</button></div><div class="markdown">
<header><h1>Intro</h1></header><p>Hello.</p><h2 class="anchor" id="start">Start<a href="#start">&#8203;</a></h2>
<div><pre><code><span>a</span><br><span>b</span></code></pre><button>Copy</button></div></div>
<footer>Edit this page</footer></article><div class="table-of-contents">Start</div></main>"""
PLAIN = """<title>Notes</title><header><h1><a href="/">Site</a></h1></header><p>Before.</p>
<a name="one"></a><h1>One</h1>1<h1>Two</h1>2<h1>Two</h1>3<h1>Contents</h1><ul><li><a href="#one">One</a><li>
<a href="b.html">Other</a></ul>"""


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (
            SPHINX,
            [
                ("module-os.path", "os.path — Paths", "On pathnames.\nThat is all."),
                ("os.Path", "os.path — Paths > os.Path", "class os.Path(text)\nA path.\nIt is frozen."),
                (
                    "os.Path.join",
                    "os.path — Paths > os.Path > os.Path.join, os.Path.add",
                    "join(*parts)\nadd(part)\nJoins.\nif a:\n    b",
                ),
                ("navigation", "os.path — Paths > Navigation", "Use cd.\ncwd\nHere."),
            ],
        ),
        (
            DOCBOOK,
            [
                ("RESOURCE", "20.4. Resources", "Limits."),
                ("MEMORY", "20.4. Resources > Memory", ""),
                (
                    "GUC-WORK-MEM",
                    "20.4. Resources > Memory > work_mem",
                    "work_mem (integer)\nFor sorts.\nNote\nPer node.",
                ),
            ],
        ),
        (
            ASCIIDOC,
            [
                ("header", "git-stash(1) Manual Page", ""),
                ("header", "git-stash(1) Manual Page > NAME", "git-stash - Stash changes"),
                ("_options", "git-stash(1) Manual Page > OPTIONS", "-a\nAll."),
                ("def_ref", "git-stash(1) Manual Page > OPTIONS > ref", "A name."),
            ],
        ),
        (MKDOCS, [("setup", "Setup", "First."), ("pip", "Setup > With pip", "Run it.")]),
        (DOCUSAURUS, [("", "Intro", "Hello."), ("start", "Intro > Start", "a\nb")]),
        (
            PLAIN,
            [("", "Notes", "Before."), ("one", "Notes > One", "1"), ("", "Notes > Two", "2"), ("", "Notes > Two", "3")],
        ),
        ('<meta http-equiv="refresh" content="0; url=b.html">Redirecting', []),
        ("<h1>Index</h1><dl>" + "<dt><a href='a.html#x'>word</a>, in" * 30, []),
    ],
    ids=["sphinx", "docbook", "asciidoc", "mkdocs", "docusaurus", "plain", "redirect", "index"],
)
def test_a_web_page_gives_its_content_at_its_own_anchors(page, expected):
    assert sections("html", page) == expected


def test_markdown_has_githubs_anchors_and_its_authors():
    text = (
        "# The `os.path` module!\n\n- [Use](#use)\n- [Über](#über)\n\nSet the <title> tag.\n\n## Use\n\n"
        "```sh\n# no heading\n```\n\nUse\n---\n\n!!! note\n    Careful.\n\n## Use-1\n### Über & co {#own}\n"
        '## <a name="old"></a>Named\n## Über & 日本\n'
    )

    assert [(anchor, trail.rpartition(" > ")[2], text) for anchor, trail, text in sections("md", text)] == [
        ("the-ospath-module", "The os.path module!", "Set the tag."),
        ("use", "Use", "# no heading"),
        ("use-1", "Use", "Note\nCareful."),
        ("use-1-1", "Use-1", ""),
        ("own", "Über & co", ""),
        ("old", "Named", ""),
        ("über--日本", "Über & 日本", ""),
    ]


def test_mdx_loses_its_code_and_keeps_what_components_hold():
    text = (
        "import Tabs from '@theme/Tabs';\nexport const a = {\n  b: 1,\n};\n\n# Start\n\n{/* unseen */}\n"
        '<Tabs values={[{a: "x > y"}]}\n  lazy>\n  <Tab id="a">\n    ## Linux {/* #gnu */}\n\n'
        "    Press <Key>Enter</Key>, or `<Key>`.\n  </Tab>\n</Tabs>\n\n:::tip\nWe\nimport goods.\n:::\n"
    )

    assert sections("mdx", text) == [
        ("start", "Start", ""),
        ("gnu", "Start > Linux", "Press Enter, or <Key>.\nWe import goods."),
    ]


@pytest.mark.parametrize(
    "front",
    [
        "---\ntitle: Leave\nid: 7\ntags: [hr]\ndate: 2024-05-01\n---\n",
        '+++\ntitle = "Leave"\nid = 7\ntags = ["hr"]\ndate = 2024-05-01\n+++\n',
    ],
    ids=["yaml", "toml"],
)
def test_front_matter_gives_fields_to_every_section(front):
    shared = {"page": "guide/page.md", "page_title": "Leave", "page_id": 7, "tags": ["hr"], "date": "2024-05-01"}

    assert read("md", f"{front}Ask.\n## Sick\nRest.")[0] == [
        {"id": "guide/page.md#", "anchor": "", "title": "Leave", "headings": ["Leave"], "text": "Ask."} | shared,
        {"id": "guide/page.md#sick", "anchor": "sick", "title": "Sick", "headings": ["Leave", "Sick"], "text": "Rest."}
        | shared,
    ]


@pytest.mark.parametrize(
    "front",
    ["title: a: b", "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))],
    ids=["invalid", "endless"],
)
def test_front_matter_that_cannot_be_read_is_kept_as_text(front):
    documents, warnings = read("md", f"---\n{front}\n---\n# One\n")

    assert "front matter was read as text" in warnings[0]
    assert documents[0]["text"].startswith(front[:8])


@pytest.mark.parametrize("kind", ["html", "md", "rst", "txt"])
def test_an_empty_file_is_reported(kind):
    assert read(kind, "") == ([], ("It holds no text.",))


def test_a_heading_that_starts_like_the_title_is_not_the_title():
    page = "---\ntitle: Install guide\n---\n## Install\n## Remove\n"

    assert [trail for _, trail, _ in sections("md", page)] == ["Install guide > Install", "Install guide > Remove"]


def test_an_id_outlasts_edits_elsewhere_and_fits_the_limit():
    before, after = (
        read("html", f"<h1>T</h1>{more}<h2>Fees</h2><h2 id={'x' * 600}>X</h2>")[0] for more in ("", "<h2>A</h2>")
    )

    assert {each["id"] for each in before} < {each["id"] for each in after}
    assert max(len(each["id"]) for each in after) == 512


def test_restructured_text_has_docutils_ids_and_sphinxs_definitions(tmp_path):
    (secret := tmp_path / "other.txt").write_text("elsewhere")
    text = (
        ":team: core\n\nPaths\n=====\n\n.. module:: os.path\n   :synopsis: Unseen.\n\n.. toctree::\n\n   other\n\n"
        f".. include:: {secret}\n\n.. raw:: html\n   :file: {secret}\n\n.. A comment.\n\n"
        "See :func:`~join` and :ref:`the rest <rest>`.\n\n.. function:: join(a, *b)\n   :async:\n\n   Joins.\n\n"
        "   .. versionadded:: 3.6\n      Takes paths.\n\n.. class:: Path\n\n   .. method:: open()\n\n      Opens.\n\n"
        ".. _rest:\n\nMore of it\n----------\n\n.. code-block:: python\n   :linenos:\n\n   if a:\n       b\n\n"
        "Use\n---\n\n.. note:: Careful.\n"
    )

    assert sections("rst", text) == [
        ("paths", "Paths", "See join and the rest."),
        ("os.path.join", "Paths > os.path.join", "join(a, *b)\nJoins.\n3.6 Takes paths."),
        ("os.path.Path", "Paths > os.path.Path", "Path"),
        ("os.path.Path.open", "Paths > os.path.Path > os.path.Path.open", "open()\nOpens."),
        ("rest", "Paths > More of it", "if a:\n    b"),
        ("use", "Paths > Use", "Careful."),
    ]
    assert read("rst", text)[0][0]["team"] == "core"
    with pytest.raises(InvalidInput, match="line of over 10,000"):
        read("rst", "word " * 3000)


def test_a_word_file_is_cut_by_styles_and_linked_by_bookmarks():
    document, data = docx.Document(), io.BytesIO()
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    document.add_heading("Handbook", 0)
    document.add_paragraph("Welcome.")
    document.add_paragraph("Leave 2", document.styles.add_style("toc 1", 1))
    heading = document.add_heading("Leave", 1)
    for name in ("_Toc1", "leave"):
        heading._p.append(OxmlElement("w:bookmarkStart", {qn("w:name"): name}))
    document.add_table(1, 1).cell(0, 0).text = "25 days"
    own = document.styles.add_style("Ours", 1)
    own.base_style = document.styles["Heading 2"]
    document.add_paragraph("Sick", own)
    document.add_paragraph("Rest.")
    document.save(data)

    assert sections("docx", data.getvalue()) == [
        ("", "Handbook", "Welcome."),
        ("leave", "Handbook > Leave", "25 days"),
        ("leave", "Handbook > Leave > Sick", "Rest."),
    ]


def test_a_pdf_is_cut_at_its_bookmarks_or_else_its_pages():
    pages = [["Cover", "Leave . . . . . . 2"], ["1 Leave", "Ask.", "1.1 Sick", "Rest."], ["Sleep.", "Pay", "Monthly."]]
    plain = pdf_of([[*lines, f"Acme, page {number}"] for number, lines in enumerate(pages, 1)])
    writer, marked = pypdf.PdfWriter(io.BytesIO(plain)), io.BytesIO()
    leave = writer.add_outline_item(title="Leave", page_number=1)
    writer.add_outline_item(title="Sick", page_number=1, parent=leave)
    writer.add_outline_item(title="Pay", page_number=2)
    writer.write(marked)

    assert sections("pdf", marked.getvalue()) == [
        ("page=1", "page", "Cover"),
        ("page=2", "page > Leave", "Ask."),
        ("page=2", "page > Leave > Sick", "Rest.\nSleep."),
        ("page=3", "page > Pay", "Monthly."),
    ]
    assert sections("pdf", plain)[2] == ("page=3", "page > Page 3", "Sleep.\nPay\nMonthly.")


DOUBLING = "".join(f".. |a{n}| replace:: |a{n + 1}| |A{n + 1}|\n" for n in range(40)) + ".. |a40| replace:: x\n"


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        ("html", "<ul><li>x" * 200_000, "nest over 1,000"),
        ("html", "".join(f"<b id={n}><p>x" for n in range(20_000)), "nest over 1,000"),
        ("md", "<div>\n" * 2000, "nest over 1,000"),
        ("rst", "*a b\n" * 50_000, "paragraph of over 20,000"),
        ("rst", DOUBLING, "over 100 others"),
    ],
    ids=["lists", "formatting", "markdown", "paragraph", "substitutions"],
)
def test_what_would_take_more_than_linear_time_is_refused(kind, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(kind, content)


def test_long_sloppy_pages_and_nested_substitutions_are_read():
    rows = "<tr><td><font size=2><a name=x>cell<br><svg><path/></svg><!-- <div> --></tr>" * 1500
    page = f"<script>{'<div>' * 2000}</script><table>{rows}</table>{'<p>line<li>item' * 1500}"
    assert str(sections("html", page)).count("cell") == 1500
    assert "tea for two" in str(sections("rst", ".. |a| replace:: |b| for two\n.. |b| replace:: tea\n\n|a|\n"))
