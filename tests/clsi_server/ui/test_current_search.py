"""One search in every view, its facets, and where the reader is after each step."""

import json

import pytest
from playwright.sync_api import expect

from tests.calls import add, found, ok, reindex, search
from tests.clsi_server.ui.steps import DEMO, confirm, follow, press, settled, titles

FILMS = "console-films"
WORDS = ["car chase", "cartoon dog", "carnival night", "sea voyage", "mountain rescue"]


def films(count):
    return [
        {
            "id": n,
            "title": f"Film {n}",
            "plot": f"A story of a {WORDS[n % 5]}, and of a {WORDS[n % 5]} again, in reel {n % 11} of the archive",
            "genre": ["Action", "Drama", "Comedy"][n % 3],
            "year": 2010 + n % 10,
            "cast": [f"Actor {n % 7}", f"Extra{n} Smith"],
            "shown": f"2024-01-{n % 28 + 1:02}T20:00:00Z",
            "minutes": 80 + n,
        }
        for n in range(count)
    ]


@pytest.fixture(scope="module")
def cinema(server):
    with server.client(FILMS) as client:
        add(client, films(150))
        reindex(client)
        yield client
    with server.client() as root:
        ok(root.delete(f"/collections/{FILMS}"))


def test_every_view_and_the_export_cover_the_documents_of_the_search(page, visit, cinema):
    asked = {"prefix": True, "mode": "keyword", "filter": "year > 2010", "facet_filters": {"genre": ["Drama"]}}
    ids = found(cinema, "car", limit=100, **asked)
    assert len(ids) > len(found(cinema, "car", limit=100, **asked | {"prefix": False}))
    visit(FILMS, q="car", mode="keyword", filter="year > 2010", **{"is.genre": "Drama"})
    expect(page.locator(".summary b")).to_have_text(f"{len(ids)} hits")

    with page.expect_download() as saving:
        press(page, "Export")
    assert {str(json.loads(line)["id"]) for line in saving.value.path().read_text().splitlines()} == set(ids)
    for view in ("Topics", "Map", "Dendrogram"):
        follow(page, view)
        expect(page.locator(".summary")).to_contain_text(f"{len(ids)} documents")
        expect(page.get_by_role("link", name="Remove Mode: keyword")).to_be_visible()
    follow(page, "Compare")
    expect(page.get_by_role("region", name="Keyword").locator("header a")).to_have_text(f"{len(ids)} hits")
    page.get_by_role("searchbox").fill("voyaeg ")
    expect(page.get_by_text("searched for voyage in place of voyaeg")).to_have_count(3)


def test_how_words_match_is_part_of_the_search(page, visit, cinema):
    visit(FILMS, q="car")
    page.get_by_text("Matching").click()

    page.get_by_label("Complete the last word").uncheck()
    expect(page.locator(".summary b")).to_have_text(f"{search(cinema, 'car')['total']} hits")
    page.get_by_label("Search only in").select_option("title")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_role("link", name="Remove Only in title").click()
    expect(page.locator(".hit")).to_have_count(10)


def test_a_view_follows_writes_and_rebuilds_and_keeps_its_query(page, visit, client, collection, refusals):
    refusals.add(410)
    ok(client.patch("/settings", json={"auto_reindex": False}))
    add(client, films(20))
    reindex(client)
    page.clock.install()
    visit(collection, "topics", q="story", filter="year > 2010", count=2)
    page.get_by_role("link", name="Open").first.click()
    expect(page.get_by_role("link", name="Remove Topic")).to_be_visible()
    settled(page)

    reindex(client)
    page.clock.fast_forward(5000)

    expect(page.get_by_text("That topic ended with a rebuild")).to_be_visible()
    expect(page.get_by_role("searchbox").first).to_have_value("story")
    expect(page.locator(".summary b")).to_have_text("18 hits")
    ok(client.delete("/documents/1"))
    page.clock.fast_forward(5000)
    expect(page.locator(".summary b")).to_have_text("17 hits")


def test_a_dialog_ends_with_its_document_and_a_delete_returns_to_the_search(page, visit, client, collection):
    add(client, films(10))
    reindex(client)
    visit(collection, q="story", sort="year:asc", **{"is.genre": "Action"})
    page.get_by_role("link", name="Film 0").click()
    page.get_by_role("region", name="Similar documents").get_by_role("link", name="Film 5").click()
    expect(page.locator("h1")).to_have_text("Film 5")
    press(page, "Delete")

    page.go_back()

    expect(page.locator("h1")).to_have_text("Film 0")
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(page, "Delete")
    confirm(page, "Delete")
    expect(page.get_by_text("Deleted “Film 0”.")).to_be_visible()
    expect(page.locator(".hit h3")).to_have_text(["Film 3", "Film 6", "Film 9"])
    page.get_by_label("Drama").check()
    expect(page.get_by_text("Deleted")).to_have_count(0)


def test_paging_and_going_back_put_the_reader_in_the_right_place(page, visit, cinema):
    page.set_viewport_size({"width": 1280, "height": 500})
    visit(FILMS, sort="minutes:asc")
    links = page.locator(".hit h3 a")

    page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("link", name="Film 10", exact=True)).to_be_focused()
    assert page.evaluate("scrollY") == 0

    links.last.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    links.last.click()
    expect(page.locator("h1")).to_have_text("Film 19")
    page.go_back()
    expect(page.get_by_role("link", name="Film 19")).to_be_focused()
    assert page.evaluate("scrollY") == place > 300

    visit(FILMS, page=99)
    expect(page.get_by_text("Page 15 of 15")).to_be_visible()
    expect(links).to_have_count(10)


def test_the_hits_are_a_key_or_two_from_the_query_box(page, visit, cinema):
    visit(FILMS, q="car")
    links = page.locator(".hit h3 a")

    page.get_by_label(f"Search {FILMS}").press("ArrowDown")
    page.keyboard.press("ArrowDown")
    expect(links.nth(1)).to_be_focused()
    for key in ("/", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(links.first).to_be_focused()


@pytest.mark.parametrize("width", [1280, 360])
def test_a_filters_error_is_in_view(page, visit, cinema, refusals, width):
    refusals.add(400)
    page.set_viewport_size({"width": width, "height": 500})
    visit(FILMS)
    if width < 1000:
        press(page, "Show filters")

    page.get_by_label("Filter", exact=True).fill("year >")
    page.keyboard.press("Enter")

    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=0.9)


def test_years_and_dates_have_ranges_and_the_sorted_field_is_shown(page, visit, cinema):
    visit(FILMS, sort="minutes:desc", facet="shown")

    page.get_by_label("Least year").fill("2018")
    page.keyboard.press("Enter")
    page.get_by_label("Greatest shown").fill("2024-01-02")

    wanted = search(cinema, filter="year >= 2018 AND shown < 2024-01-03", sort=["minutes:desc"])
    expect(page.locator(".hit h3")).to_have_text(titles(wanted))
    expect(page.locator(".sorted")).to_have_text([f"minutes {hit['document']['minutes']}" for hit in wanted["hits"]])


def test_a_long_facet_says_so_and_can_be_searched_and_removed(page, visit, cinema):
    visit(FILMS, facet="cast")
    cast = page.get_by_role("group", name="cast")

    cast.get_by_role("button", name="Show more").click()
    expect(cast).to_contain_text("only the 100 commonest")
    expect(cast.get_by_label("Extra99 Smith")).to_have_count(0)
    page.get_by_label("Find in cast").fill("extra9")
    cast.get_by_label("Extra99 Smith").check()
    cast.get_by_label("Extra98 Smith").check()
    expect(page.locator(".hit h3")).to_have_text(["Film 98", "Film 99"])

    press(page, "Remove the facet cast")
    press(page, "Remove the facet genre")
    expect(page.get_by_text("150 documents").last).to_be_visible()
    page.reload()
    expect(page.locator("legend")).to_have_text(["year"])


def test_the_parts_of_every_score_add_up_to_it_as_shown(page, visit, demo):
    visit(DEMO, "compare", q="heart attack")

    hits = page.locator(".hit").evaluate_all(
        "hits => hits.map(hit => [...hit.querySelectorAll('.figure, .parts > span')].map(each => each.innerText))"
    )

    assert len(hits) > 10
    for texts in hits:
        score, *parts = (round(100 * float(text.split()[-1])) for text in texts)
        assert sum(parts) == score, texts


def test_hits_are_pinned_and_hidden_from_the_results(page, visit, client, collection):
    add(client, films(10))
    other = {"q": "dog", "ids": ["1"], "hide": []}
    ok(client.patch("/settings", json={"pins": [other, {"q": "Sea  Voyage", "ids": ["0"]}]}))
    visit(collection, q="sea voyage", sort="year:asc")

    def click(title, name):
        page.locator(".hit", has_text=title).get_by_role("button", name=name, exact=True).click()

    click("Film 8", "Pin")
    expect(page.locator(".hit h3")).to_have_text(["Film 0", "Film 8", "Film 3"])
    click("Film 0", "Unpin")
    expect(page.locator(".hit h3")).to_have_text(["Film 8", "Film 3"])
    click("Film 3", "Hide")
    expect(page.locator(".hit h3")).to_have_text(["Film 8"])
    assert ok(client.get("/settings"))["pins"] == [other, {"q": "Sea  Voyage", "ids": ["8"], "hide": ["3"]}]
    page.get_by_role("group", name="Hidden for this query").get_by_role("button", name="Film 3").click()
    expect(page.locator(".hit h3")).to_have_text(["Film 8", "Film 3"])
