"""The console's exploring views."""

import re
import sys
from itertools import pairwise
from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect

from tests.calls import add, ok, reindex, search
from tests.servers import Server
from tests.subjects import SUBJECTS, subject_documents, words_of

DEMO = "console-demo"
# A real server, but for the number of documents past which it estimates the sizes of topics.
SAMPLING = """
from clsi_server.explore import topics
topics.COUNTED = 60
from clsi_server.cli import main
main()
"""


def follow(page, view):
    page.locator(".summary").get_by_role("link", name=view).click()


def saved_svg(page):
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save as SVG").click()
    return saving.value.path().read_text()


def overflowing(drawing):
    """The texts that reach past the edge of their SVG."""
    return drawing.evaluate("""svg => [...svg.querySelectorAll("text")].filter((text) => {
        const { x, width } = text.getBBox();
        return x < 0 || x + width > svg.width.baseVal.value;
    }).map((text) => text.textContent)""")


@pytest.fixture
def clock(page):
    """The console asks for news every few seconds. `clock()` skips that wait."""
    page.clock.install()
    return lambda: page.clock.fast_forward(6000)


def test_every_view_covers_the_hits_of_an_unfinished_word_in_the_chosen_mode(page, visit, demo):
    total = search(demo, "bra", prefix=True, mode="keyword", facet_filters={"subject": ["motoring"]})["total"]
    visit(DEMO, q="bra", mode="keyword", **{"is.subject": "motoring"})

    for view in "Topics", "Dendrogram", "Terms", "Map":
        follow(page, view)
        expect(page.locator("h1")).to_have_text(view)
        expect(page.locator(".summary p")).to_contain_text(f" {total} documents")
    expect(page.locator(".point")).to_have_count(total)
    assert total > 3


def test_after_a_rebuild_the_views_keep_their_search_and_their_links_work(
    page, visit, client, collection, clock, refusals
):
    refusals.add(410)
    add(client, subject_documents())
    reindex(client)
    wanted = {"q": "butter taxes", "filter": "n < 20"}
    total = search(client, **wanted, prefix=True)["total"]

    for view, links in ("topics", ".topic h2 a"), ("map", ".legend a"):
        visit(collection, view, count=2, **wanted)
        link = page.locator(links).first
        before = link.get_attribute("href")
        reindex(client)
        clock()
        expect(link).not_to_have_attribute("href", before)
        size = ok(client.get("/topics", params=wanted | {"prefix": True, "count": 2}))["topics"][0]["size"]
        link.click()
        expect(page.locator(".summary p")).to_contain_text(re.compile(rf"\b{size} (hits|documents)"))
    reindex(client)
    clock()

    expect(page.get_by_text("That topic ended with a rebuild")).to_be_visible()
    expect(page.locator(".point")).to_have_count(total)
    expect(page.get_by_role("searchbox")).to_have_value(wanted["q"])
    expect(page.get_by_role("link", name="Remove n < 20")).to_be_visible()


def test_duplicates_are_paged_follow_writes_and_are_never_rounded_up(page, visit, client, collection, clock):
    long = " ".join(f"w{number}" for number in range(400))
    add(client, [{"id": f"pair{n:02}-{copy}", "text": f"a{n} b{n}"} for n in range(13) for copy in "ab"])
    add(client, [{"id": f"crowd{n:02}", "text": "the same again"} for n in range(13)])
    add(client, [{"id": "long-a", "text": long}, {"id": "long-b", "text": f"{long} more"}])
    visit(collection, "duplicates")
    expect(page.locator(".group .badge")).to_have_text(["Same words"] * 12)

    page.get_by_role("link", name="Next").click()
    expect(page.locator(".group .badge")).to_have_text(["Same words", "Same words", "99% alike"])
    ok(client.post("/documents/delete", json={"ids": ["long-b", "pair11-a", "pair12-a"]}))
    clock()
    expect(page.locator(".summary b")).to_have_text("12 groups")

    page.get_by_role("link", name="All 13 documents").click()
    expect(page.locator(".hit code")).to_have_text([f"crowd{n:02}" for n in range(12)])
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".hit code")).to_have_text(["crowd12"])


def test_topics_account_for_every_document_and_name_no_boilerplate(page, visit, client, collection):
    extras = {"languages": ["English", "French"]}
    add(client, [each | extras | {"slug": f"jane_doe_{each['n']}"} for each in subject_documents()])
    add(client, [{"id": "bare-1"}, {"id": "bare-2"}])
    reindex(client)
    words = sorted(word for subject in SUBJECTS for word in words_of(subject))

    visit(collection, "tree", of="terms", leaves=100)
    assert sorted(map(str.strip, page.locator(".dendrogram li").all_inner_texts())) == words
    follow(page, "Map")
    expect(page.locator(".legend li").last).to_have_text(re.compile(r"In no topic, and not drawn\s*2"))
    visit(collection, "topics", count=3)
    expect(page.locator(".share small")).to_have_text([*["40 documents · 33%"] * 3, "2 documents · 2%"])
    page.get_by_role("link", name="In no topic").click()
    expect(page.locator(".hit h3")).to_have_text(["bare-1", "bare-2"])


def test_mahalanobis_goes_with_ward_and_the_saved_tree_has_the_first_cut(page, visit, demo):
    for first, second in (
        [("Distance", "mahalanobis"), ("Linkage", "ward")],
        [("Linkage", "ward"), ("Distance", "mahalanobis")],
    ):
        visit(DEMO, "tree")
        for label, value in first, second:
            page.get_by_label(label).select_option(value)
        expect(page).to_have_url(re.compile("(?=.*metric=mahalanobis)(?=.*linkage=ward)"))
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    clusters = [link.get_attribute("title").split(":")[0] for link in page.locator(".dendrogram a").all()]

    svg = saved_svg(page)

    colours = re.findall(r'<text [^>]*fill="(#\w{6})">', svg)
    assert "stroke-dasharray" in svg
    assert [a == b for a, b in pairwise(colours)] == [a == b for a, b in pairwise(clusters)]
    assert len(set(clusters)) > 1


def test_japanese_labels_are_whole_on_the_map_and_in_the_saved_tree(page, visit, client, collection):
    titles = ["コンピューターとプログラミングとデータベース", "チョコレートとアイスクリームとショートケーキ"]
    add(client, [{"id": n, "title": f"{titles[n % 2]}の{n}"} for n in range(8)])
    reindex(client)

    visit(collection, "map", count=2)
    expect(page.locator(".legend")).to_contain_text("アイスクリーム")
    expect(page.locator(".scatter text")).to_have_count(2)
    assert overflowing(page.locator(".scatter svg")) == []
    follow(page, "Dendrogram")
    expect(page.locator(".dendrogram li")).to_have_count(8)
    svg = saved_svg(page)

    # With no Japanese font installed, a browser draws narrow boxes. Each real character is as wide as the font is high.
    start, label = re.search(r'<text x="([\d.]+)"[^>]*>([^<]+)', svg).groups()
    assert float(start) + 12 * len(label) <= int(re.search(r'width="(\d+)"', svg)[1])


@pytest.fixture
def sampling_server(server):
    """A second process on the data of `server`."""
    second = Server(server.data_dir, "--no-worker")
    second.arguments[:1] = [sys.executable, "-c", SAMPLING]
    with second:
        yield second


def test_sampled_topics_say_so_and_their_links_work_in_another_process(sampling_server, page, server, demo):
    page.goto(f"{sampling_server.url}/?collection={DEMO}&view=topics&count=3&filter=year>2019")
    expect(page.locator(".summary p")).to_contain_text(f"sampled from {search(demo, filter='year>2019')['total']}")
    expect(page.locator(".share small")).to_have_text([re.compile("^About ")] * 3)
    page.get_by_role("link", name="Split").first.click()
    expect(page.locator(".topic")).to_have_count(4)
    size = page.locator(".share small").first.inner_text().split(" · ")[0]
    link = page.get_by_role("link", name="Open").first.get_attribute("href")
    example = page.locator(".topic li").first.inner_text()

    page.goto(f"{server.url}/{link}")

    expect(page.locator(".summary b")).to_have_text(size)
    assert example in [
        hit["document"]["title"] for hit in search(demo, topic=parse_qs(link)["topic"][0], limit=99)["hits"]
    ]
