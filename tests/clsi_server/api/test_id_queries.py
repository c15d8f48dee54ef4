from tests.calls import add_texts, found, reindex


def test_an_id_puts_its_document_first_in_every_mode_but_semantic(client):
    add_texts(client, walrus="bread and flour", seal="walrus on the ice", bear="walrus and ice", bun="flour for bread")
    reindex(client)

    assert found(client, "walrus", mode="hybrid")[0] == found(client, "walrus", mode="keyword")[0] == "walrus"
    assert found(client, "walrus", mode="semantic")[0] in ("seal", "bear")
