import pytest
from playwright.sync_api import expect

from tests.calls import add, ok, reindex
from tests.clsi_server.ui.steps import follow, press


@pytest.fixture
def shop(client):
    products = [
        {"id": n, "name": name, "about": f"a {name} for the home", "sales": 10 * n, "added": f"2024-0{n}-01"}
        for n, name in enumerate(["red lamp", "blue lamp", "oak desk"], 1)
    ]
    add(client, products)
    reindex(client)
    return client


def save(page):
    press(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()


def test_settings_are_saved_as_typed_and_a_bad_one_loses_no_edit(page, visit, shop, collection, refusals):
    refusals.add(400)
    before = ok(shop.patch("/settings", json={"seed": 7}))
    visit(collection, "settings")

    page.get_by_label("Commonest terms").fill("1.0")
    page.get_by_label("Semantic weight").fill(".5")
    page.get_by_label("Seed").fill("")
    page.get_by_label("Automatic rebuilds").select_option("Off")
    page.get_by_label("Id field").fill("name")
    page.get_by_label("Language").fill("germn")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'german'?")
    page.get_by_label("Language").fill("german")
    page.keyboard.press("Enter")

    expect(page.get_by_text("Saved.")).to_be_visible()
    expect(page.get_by_label("Commonest terms")).to_have_value("1.0")
    after = ok(shop.get("/settings"))
    assert type(after["max_df"]) is float
    changed = {"max_df": 1.0, "semantic_weight": 0.5, "seed": 0, "auto_reindex": False}
    assert after == before | changed | {"id_field": "name", "language": "german"}


def test_weights_start_from_the_automatic_ones_and_edits_outlast_a_look_elsewhere(page, visit, shop, collection):
    automatic = ok(shop.get("/stats"))["searchable"]
    visit(collection, "settings")

    page.get_by_label("Weight of about").fill(".5")
    expect(page.get_by_label("Choose them automatically")).not_to_be_checked()
    press(page, "Do not search added")
    expect(page.get_by_label("Add a field").locator("option")).to_contain_text(["added"])
    follow(page, "Index")
    expect(page.get_by_role("link", name="Settings Unsaved")).to_be_visible()
    follow(page, "Settings")
    save(page)

    weights = ok(shop.get("/settings"))["searchable"]
    assert (weights["name"], weights["about"], "added" in weights) == (automatic["name"], 0.5, False)
    page.get_by_label("Choose them automatically").check()
    save(page)
    assert ok(shop.get("/settings"))["searchable"] is None


def test_synonyms_are_groups_of_two_or_more(page, visit, shop, collection):
    ok(shop.patch("/settings", json={"synonyms": [[f"a{n}", f"b{n}"] for n in range(30)]}))
    visit(collection, "settings")

    page.get_by_label("Find a group").fill("a3")
    press(page, "Remove this group")
    press(page, "Add a group")
    page.keyboard.type("flick => movie\n")
    press(page, "Add a group")
    page.keyboard.type("nyc\n")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("“nyc” has no synonym")
    page.get_by_label("Words of the group").last.fill("new york")
    save(page)

    kept = [[f"a{n}", f"b{n}"] for n in range(30) if n != 3]
    assert ok(shop.get("/settings"))["synonyms"] == [*kept, ["flick", "movie"], ["nyc", "new york"]]


def test_boosts_and_pins_offer_the_collections_fields_and_show_in_an_explanation(page, visit, shop, collection):
    visit(collection, "settings")

    press(page, "Add a boost")
    expect(page.get_by_label("Boosted field").locator("option")).to_have_text(["Choose a field…", "id", "sales"])
    page.get_by_label("Boosted field").select_option("sales")
    press(page, "Add a boost")
    page.get_by_label("Boost for").last.select_option("recent")
    page.get_by_label("Boosted field").last.select_option("added")
    page.get_by_label("Half-life").fill("2y")
    press(page, "Add a boost")
    page.get_by_label("Boost for").last.select_option("filter")
    page.get_by_label("Boosted filter").fill("sales < 15")
    page.get_by_label("Weight", exact=True).last.fill("-.5")
    press(page, "Add a pin")
    page.keyboard.type("lamp")
    page.get_by_label("Ids first").fill("3")
    page.keyboard.press("Enter")
    expect(page.locator(".pin")).to_contain_text("oak desk")
    save(page)

    settings = ok(shop.get("/settings"))
    assert settings["pins"] == [{"q": "lamp", "ids": ["3"], "hide": []}]
    assert settings["boost"] == [
        {"field": "sales", "weight": 1},
        {"field": "added", "half_life": "2y", "weight": 1},
        {"filter": "sales < 15", "weight": -0.5},
    ]
    visit(collection, "compare", q="lamp")
    hits = page.get_by_role("region", name="Keyword").locator(".hit")
    expect(hits).to_contain_text(["pinned 1.00", "Boosted by high sales ×", "sales < 15 ×0.50"])
