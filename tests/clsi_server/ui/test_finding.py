import re

import pytest
from playwright.sync_api import expect

from tests.calls import add, add_texts, ok, reindex, search
from tests.clsi_server.ui.steps import DEMO, follow, titles

VIEWS = ["Compare", "Topics", "Map", "Dendrogram", "Terms", "Duplicates", "Upload", "Index", "Settings", "Jobs", "Keys"]


def test_typing_searches_and_the_keyboard_reaches_a_document_and_those_like_it(page, visit, demo):
    visit(DEMO)
    page.get_by_role("link", name="Search", exact=True).focus()

    page.keyboard.type("/heart att")

    expect(page.locator(".hit h3")).to_have_text(titles(search(demo, "heart att", prefix=True)))
    expect(page.locator(".hit h3 mark").first).to_have_text("Heart attack")
    expect(page.get_by_role("group", name="Suggestions")).to_contain_text("heart attack")
    page.locator(".hit h3 a").first.press("Enter")
    expect(page.locator("h1")).to_have_text("Heart attack")
    expect(page.locator("main")).to_be_focused()
    expect(page.locator(".hit h3")).to_have_text(titles(ok(demo.get("/similar?id=heart-attack&limit=8"))))
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("heart att")


def test_facets_sort_and_page_narrow_the_hits_and_survive_a_reload(page, visit, demo, refusals):
    visit(DEMO)
    expect(page.locator("legend")).to_have_text(["subject", "year"])

    page.get_by_label("cooking").check()
    expect(page.get_by_text("16 documents")).to_be_visible()
    page.get_by_label("money").check()
    page.get_by_label("Sort").select_option("title:desc")
    page.get_by_role("link", name="Next").click()

    wanted = titles(search(demo, filter="subject IN [cooking, money]", sort=["title:desc"], offset=10))
    expect(page.locator(".hit h3")).to_have_text(wanted)
    page.reload()
    expect(page.locator(".hit h3")).to_have_text(wanted)
    expect(page.get_by_text("Page 2 of 4")).to_be_visible()
    page.get_by_role("link", name="Remove subject: money").click()
    expect(page.get_by_text("Page 1 of 2")).to_be_visible()

    page.get_by_label("Filter", exact=True).fill("yaer > 2020")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'year'?")

    refusals.add(400)
    page.get_by_label("Filter", exact=True).fill("year >")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("expected a value")


def test_titles_and_facets_are_chosen_with_no_schema(page, visit, client, collection):
    shape = "a lamp for a desk or a bedside table, in a shade that suits any room of the house, number"
    add(
        client,
        [
            {
                "url": f"https://example.org/{n}",
                "maker": {"name": f"Maker {n % 3}"},
                "about": f"{shape} {n}",
                "productName": f"Lamp {n}",
                "price": n + 0.5,
                "batch": 2**60 + n % 2,
                "currency": "EUR",
            }
            for n in range(40)
        ],
    )
    visit(collection, sort="price:asc")

    expect(page.locator(".hit h3").first).to_have_text("Lamp 0")
    expect(page.locator(".snippet").first).to_have_text(f"{shape} 0")
    expect(page.locator("legend")).to_have_text(["maker.name", "batch"])
    page.get_by_label(str(2**60 + 1)).check()
    page.get_by_label("Add a facet").select_option("price")
    page.get_by_label("Least price").fill("36")
    page.keyboard.press("Enter")
    expect(page.locator(".hit h3")).to_have_text(["Lamp 37", "Lamp 39"])


def test_the_modes_stand_side_by_side_with_why_each_hit_ranked(page, visit, demo):
    visit(DEMO, "compare", q="heart attack")

    for mode in ("keyword", "semantic", "hybrid"):
        column = page.get_by_role("region", name=mode)
        expect(column.locator("h3")).to_have_text(titles(search(demo, "heart attack", mode=mode, prefix=True)))
    by_meaning = page.get_by_role("region", name="semantic").locator(".hit", has_text="Myocardial infarction")
    expect(by_meaning).to_contain_text(re.compile(r"meaning 0\.\d\d.*Linked by"))


def test_a_topic_is_split_and_opened(page, visit, demo):
    visit(DEMO, "topics", count=4)
    page.get_by_role("slider").press("ArrowLeft")
    topics = ok(demo.get("/topics?count=3"))["topics"]
    expect(page.locator(".topic h2")).to_have_text([topic["label"] for topic in topics])

    page.get_by_role("link", name="Split").first.click()
    parts = ok(demo.get("/topics", params={"topic": topics[0]["id"], "count": 4}))["topics"]
    expect(page.locator(".topic h2")).to_have_text([part["label"] for part in parts])
    page.get_by_role("link", name="Open").first.click()

    expect(page.locator(".hit h3")).to_have_text(titles(search(demo, topic=parts[0]["id"])))


def test_a_topic_that_a_rebuild_has_ended_is_left_and_says_so(page, visit, client, collection, refusals):
    refusals.add(410)
    add_texts(client, a="cats nap and purr", b="cats purr", c="dogs bark and nap")
    reindex(client)
    (topic,) = ok(client.get("/topics?count=1"))["topics"]
    add_texts(client, d="dogs bark")
    reindex(client)

    visit(collection, topic=topic["id"])

    expect(page.get_by_text("That topic ended with a rebuild")).to_be_visible()
    expect(page.locator(".hit")).to_have_count(4)


def test_the_map_and_the_terms_lead_on(page, visit, demo):
    visit(DEMO, "map")
    expect(page.locator(".point")).to_have_count(96)
    page.get_by_role("application").press("ArrowRight")
    title = page.locator(".tip a").inner_text()
    ring = page.locator(".ring").bounding_box()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(title)
    page.go_back()
    expect(page.locator(".point")).to_have_count(96)
    page.mouse.click(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
    expect(page.locator("h1")).to_have_text(title)

    follow(page, "Terms")
    page.get_by_role("searchbox").fill("artery")
    related = ok(demo.get("/terms/related?term=artery&limit=15"))["terms"]
    expect(page.locator(".related a")).to_have_text([each["term"] for each in related])


@pytest.mark.parametrize(("metric", "linkage"), [("cosine", "average"), ("euclidean", "centroid")])
def test_a_dragged_cut_gives_the_clusters_that_the_service_gives(page, visit, demo, metric, linkage):
    visit(DEMO, "tree")
    page.get_by_label("Linkage").select_option(linkage)
    expect(page.get_by_label("Distance")).to_have_value(metric)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)

    drawing = page.locator(".dendrogram svg")
    drawing.drag_to(drawing, source_position={"x": 20, "y": 20}, target_position={"x": 130, "y": 20})

    cut = re.search(r"cut=([\d.]+)", page.evaluate("location.search"))[1]
    tree = ok(demo.get("/dendrogram", params={"limit": 30, "metric": metric, "linkage": linkage, "cut": cut}))
    wanted = [tree["clusters"][leaf] for leaf in tree["order"]]
    expect(page.locator(".cutter b")).to_have_text(f"{len(set(wanted))} clusters")
    shown = [link.get_attribute("title").split(":")[0] for link in page.locator(".dendrogram a").all()]
    assert 1 < len(set(wanted)) == len(set(zip(wanted, shown, strict=True))) < 30
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save as SVG").click()
    assert "<svg" in saving.value.path().read_text()


def test_markup_in_a_document_id_field_name_or_query_stays_text(page, visit, client, collection):
    # A browser would make an element of this tag, and a search takes it for text.
    markup = """<x-y class="planted">'x' &amp; </mark> \\ %2F#?</x-y>"""
    documents = [
        {"id": f"{markup}/{n}", "title": f"{markup} {n}", "text": f"{markup} {words} " * 3, markup: f"{markup}{n % 2}"}
        for n, words in enumerate(["red apple pie", "red apple tart", "blue sea wave", "blue sea tide"] * 2)
    ]
    add(client, [*documents, {"id": "..", "title": f"Two dots {markup}", "__proto__": {"constructor": markup}}])
    reindex(client)

    highlighted = markup.replace("&amp; </mark>", "&")  # known HTML is markup to a search

    def stays_text(text=markup):
        expect(page.locator("main")).to_contain_text(text)
        expect(page.locator(".planted")).to_have_count(0)

    visit(collection, q=f"apple pie {markup}", sort="title:asc")
    expect(page.locator("legend")).to_have_text([markup])
    page.get_by_label(f"{markup}0").check()
    expect(page.locator(".hit")).to_have_count(2)
    expect(page.locator(".hit h3").first).to_have_text(f"{highlighted} 0")
    stays_text()
    page.locator(".hit h3 a").first.click()
    expect(page.locator(".heading code")).to_have_text(f"{markup}/0")
    stays_text()
    for view in ("Topics", "Dendrogram", "Duplicates", "Index"):
        follow(page, view)
        stays_text()
    follow(page, "Map")
    page.get_by_role("application").press("ArrowUp")
    stays_text()
    for view in ("Compare", "Terms"):
        follow(page, view)
        page.get_by_role("searchbox").fill(markup)
        stays_text(highlighted if view == "Compare" else markup)
    visit(collection, "document", id="..")
    expect(page.locator("dt")).to_have_text(["id", "__proto__.constructor"])


def test_every_view_fits_a_phone_and_follows_the_chosen_theme(page, visit, demo):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    visit(DEMO, q="heart")

    for view in [*VIEWS, "Search"]:
        follow(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view

    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 18, 24)")
    page.get_by_role("button", name="Light or dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_every_view_copes_with_one_document(page, visit, client, collection):
    add(client, {"text": "alone in the world"})
    reindex(client)
    visit(collection, q="alone")

    for view in VIEWS:
        follow(page, view)
        expect(page.get_by_role("alert")).to_have_count(0)
