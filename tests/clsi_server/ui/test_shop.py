"""Chromium drives examples/shop, as its one command starts it. What it shows is worked out from the catalogue."""

import json
import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.servers import free_port

ROOT = Path(__file__).parents[3]
PRODUCTS = [json.loads(line) for line in (ROOT / "examples/shop/products.ndjson").read_text().splitlines()]


@pytest.fixture(scope="module")
def shop(npm):
    """The page's address."""
    command = [sys.executable, "-m", "examples.shop.serve", "--port", str(free_port())]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as script:
        try:
            yield re.search(r"http://\S+", next(line for line in script.stdout if "The shop is" in line))[0]
        finally:
            script.send_signal(signal.SIGINT)
    assert script.returncode == 0


def values(product, facet):
    held = product[facet]
    return list(held.values()) if isinstance(held, dict) else held if isinstance(held, list) else [held]


def counts(page, facet):
    names = page.locator(f"#{facet} li :is(.ais-RefinementList-labelText, .ais-HierarchicalMenu-label)")
    numbers = page.locator(f"#{facet} li [class$=-count]")
    return dict(zip(names.all_text_contents(), map(int, numbers.all_text_contents()), strict=True))


def choose(page, facet, value):
    page.locator(f"#{facet}").get_by_text(value, exact=True).click()


def expect_total(page, total):
    expect(page.locator(".ais-Stats-text")).to_have_text(re.compile(f"^{total} products?$"))


def expect_shown(page, rules):
    """`rules` has a test of a product for each facet that is in use."""

    def passing(without=None):
        return [each for each in PRODUCTS if all(rule(each) for facet, rule in rules.items() if facet != without)]

    expect_total(page, len(passing()))
    # A product must have all the chosen features, so that facet is counted with its own rule.
    for facet, without in [("brand", "brand"), ("colour", "colour"), ("features", None), ("categories", "categories")]:
        due = Counter(value.split(" > ")[-1] for each in passing(without) for value in values(each, facet))
        shown = counts(page, facet)
        assert shown == {value: due[value] for value in shown}, facet
        assert len(shown) >= min(len(due), 2 if facet == "categories" else 6), facet
    prices = [each["price"] for each in passing("price")]
    assert page.locator(".ais-RangeInput-input--min").get_attribute("placeholder") == str(int(min(prices)))
    return passing()


def test_counts_equal_the_catalogues_through_many_clicks(page, shop):
    page.goto(shop)
    expect_shown(page, {})
    rules = {}
    for facet, value, rule in [
        ("colour", "Moss", lambda each: each["colour"] == "Moss"),
        ("colour", "Navy", lambda each: each["colour"] in ("Moss", "Navy")),
        ("colour", "Rust", lambda each: each["colour"] in ("Moss", "Navy", "Rust")),
        ("categories", "Outdoors", lambda each: each["categories"]["lvl0"] == "Outdoors"),
        ("features", "Recycled", lambda each: "Recycled" in each["features"]),
        ("categories", "Camping", lambda each: each["categories"]["lvl1"] == "Outdoors > Camping"),
        ("features", "Waterproof", lambda each: {"Recycled", "Waterproof"} <= set(each["features"])),
    ]:
        choose(page, facet, value)
        rules[facet] = rule
        expect_shown(page, rules)
    expect(page).to_have_url(re.compile("Waterproof"))
    page.reload()
    expect_shown(page, rules)

    page.get_by_text("Clear filters").click()
    expect_shown(page, {})
    choose(page, "stock", "In stock")
    rules = {"stock": lambda each: each["in_stock"]}
    expect_shown(page, rules)
    page.locator(".ais-RangeInput-input--min").fill("50")
    page.locator(".ais-RangeInput-input--max").fill("200")
    page.evaluate("new Promise((resolve) => setTimeout(resolve))")  # The widget takes its inputs on a timer.
    page.keyboard.press("Enter")
    kept = expect_shown(page, rules | {"price": lambda each: 50 <= each["price"] <= 200})

    prices = [f"${price:.2f}" for price in sorted(each["price"] for each in kept)]
    page.locator("#sort select").select_option(label="Lowest price")
    expect(page.locator(".price")).to_have_text(prices[:12])
    page.get_by_label("Page 2", exact=True).click()
    expect(page.locator(".price")).to_have_text(prices[12:24])


def test_a_brand_is_found_by_any_of_its_words(page, shop):
    page.goto(shop)
    page.get_by_placeholder("Find a brand").fill("tuss")
    expect(page.locator("#brand mark")).to_have_text(["Tuss"])
    total = sum(each["brand"] == "Tarn & Tussock" for each in PRODUCTS)

    assert counts(page, "brand") == {"Tarn & Tussock": total}
    choose(page, "brand", "Tarn & Tussock")
    expect_total(page, total)


@pytest.mark.parametrize(("facet", "query"), [("categories", "steel mug"), ("features", "waterproof lamp")])
def test_under_a_query_each_count_is_what_its_click_gives(page, shop, facet, query):
    """Sent as a filter, a refinement could change what these loose queries match."""
    page.goto(f"{shop}?products[query]={query}")
    expect(page.locator("h3 mark").first).to_be_visible()
    total = page.locator(".ais-Stats-text").text_content()

    for value, count in counts(page, facet).items():
        choose(page, facet, value)
        expect_total(page, count)
        page.get_by_text("Clear filters").click()
        expect(page.locator(".ais-Stats-text")).to_have_text(total)


def test_browsing_leads_with_what_sells_and_the_page_never_gets_the_costs(page, shop):
    with page.expect_response(lambda answer: answer.request.method == "POST") as answer:
        page.goto(shop)
    best = max((each for each in PRODUCTS if each["in_stock"]), key=lambda each: each["sales"])

    expect(page.locator("h3").first).to_have_text(best["name"])
    assert set(best) - set(answer.value.json()["results"][0]["hits"][0]["document"]) == {"cost"}


def test_markup_in_a_product_stays_text(page, shop):
    name = 'Tent <img src="x" onerror="alert(1)"> &amp; <b>pegs</b>'

    def rename(route):
        answer = route.fetch().json()
        hit = answer["results"][0]["hits"][0]
        hit["document"]["name"] = name
        hit["highlights"]["name"] = "<mark>Tent</mark> &lt;img src=&quot;x&quot;"
        route.fulfill(json=answer)

    page.route("**/multi-search", rename)
    page.goto(f"{shop}?products[query]=tent")

    expect(page.locator("h3").first).to_have_text(name)
    expect(page.locator("h3").first.locator("mark")).to_have_text(["Tent"])
