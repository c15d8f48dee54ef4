// Run by test_client.py, in a project that has installed the packed client.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import * as clsi from "clsi-search";

const { CLSI_URL: url, CLSI_KEY: key, COLLECTION: name } = process.env;
const client = new clsi.Client(url, { key });
const [books, scratch] = [name, `${name}-2`].map((each) => client.collection(each));
const filler = (count) => Array.from({ length: count }, (_, at) => `w${at}`).join(" ");
const BOOKS = [
  { id: 1, title: `Tides <b>& "time's"</b>`, year: 1990, tags: ["sea", "moon tides"], by: { name: "Ann Tide" } },
  { id: 2, title: "Tide tables", year: 2005, tags: ["sea", "-1: odd"], text: `${filler(90)} 🌊 tide ${filler(80)}` },
  { id: "a/b?c#d%", title: "Bread", year: 2010, tags: ["food", 'say "x"'], free: true },
  { id: "..", title: "Dots", year: 2020, tags: ["sea"], free: false, note: null },
];
const ids = ({ hits }) => hits.map((hit) => hit.objectID ?? hit.id);

before(async () => {
  await books.add(BOOKS.values());
  await books.reindex();
});
after(() => Promise.all([books.drop(), scratch.drop()]));

test("documents are written, read and deleted", async () => {
  await scratch.upload(new Blob(["sku,price\na,1\nb,2\nc,3\n"]), "text/csv", { id_field: "sku" });
  await scratch.update({ sku: "a", price: 5 }, { id_field: "sku" });
  const paged = [];
  for await (const { price } of scratch.documents({ limit: 2 })) paged.push(price);

  assert.deepEqual(paged, [5, 2, 3]);
  assert.equal((await scratch.delete("b")).count, 1);
  assert.equal((await scratch.deleteWhere("price = 3")).count, 1);
  assert.deepEqual(await (await scratch.export()).json(), { _id: "a", sku: "a", price: 5 });
  for (const book of BOOKS) assert.deepEqual(await books.get(book.id), book);
});

test("searches take the parameters of the HTTP API", async () => {
  assert.deepEqual(ids(await books.search("tide", { filter: "year > 2000" })), ["2"]);
  assert.deepEqual(ids(await books.similar({ text: "bread", limit: 1 })), ["a/b?c#d%"]);
  assert.equal((await books.suggest("bre"))[0].text, "bread");
  const { results } = await client.multiSearch([{ collection: name, q: "dots" }, { collection: "absent" }]);
  assert.deepEqual([ids(results[0]), results[1].error.code], [[".."], "collection_not_found"]);
});

test("the other routes answer", async () => {
  const judgments = { queries: { 1: "bread" }, qrels: { 1: { "a/b?c#d%": 1 } } };
  const [job] = await client.jobs({ collection: name });

  assert.equal((await client.job(job.id)).collection, name);
  assert.equal((await books.configure({ seed: 0, mode: "keyword" })).mode, (await books.settings()).mode);
  assert.equal((await books.configure({ mode: null })).mode, "hybrid");
  assert.equal((await books.evaluate(judgments)).queries, 1);
  assert.equal((await books.stats()).documents, (await books.fields()).examined);
  for (const method of ["topics", "map", "dendrogram", "duplicates", "termClusters", "collocations"]) {
    assert.equal((await books[method]({ filter: "year > 2000" })).total, 3, method);
  }
  assert.match(await books.dendrogramSvg({ ids: [1, 2] }), /<svg/);
  assert.ok(Array.isArray((await books.relatedTerms("tide")).terms));
  assert.ok((await client.collections()).some((each) => each.name === name));
  assert.match(await client.metrics(), /clsi_requests_total/);
  assert.deepEqual([await client.healthy(), await client.ready()], [true, true]);
});

test("a key makes a token, and a refusal is an error of its own class", async () => {
  const made = await client.createKey({ role: "search", collections: [name] });
  const searcher = new clsi.Client(url, { key: made.key });
  const tenant = new clsi.Client(url, { key: () => searcher.createToken({ filter: "year = 2005" }) });

  assert.deepEqual(ids(await tenant.collection(name).search()), ["2"]);
  await assert.rejects(searcher.collection(name).drop(), clsi.Forbidden);
  await client.revokeKey(made.id);
  await assert.rejects(searcher.collection(name).search(), {
    name: "Unauthenticated",
    code: "invalid_key",
    status: 401,
  });
  await assert.rejects(books.search("", { limt: 1 }), { name: "InvalidInput", message: /'limit'/, requestId: /./ });
  await assert.rejects(books.get("."), clsi.NotFound);
  await assert.rejects(client.collection("..").search(), clsi.InvalidInput);
  await assert.rejects(books.add("a,b"), TypeError);
});

test("an abort, a lost connection and a proxy's page are told apart", async () => {
  const through = (fetch) => new clsi.Client(url, { fetch });
  const controller = new AbortController();
  const call = books.search("", { signal: controller.signal });
  controller.abort();

  await assert.rejects(call, { name: "AbortError" });
  await assert.rejects(through(() => Promise.reject(new TypeError())).collections(), clsi.NoAnswer);
  await assert.rejects(
    through(async () => new Response("<html>", { status: 502 })).collections(),
    clsi.UnexpectedAnswer,
  );
});

async function instant(params, { indexName = name, ...options } = {}) {
  return (await clsi.instantSearchClient(client, options).search([{ indexName, params }])).results[0];
}

test("InstantSearch's refinements narrow the hits", async () => {
  const cases = [
    [{ facetFilters: [["tags:food", "tags:moon tides"]] }, [1990, 2010]],
    [{ facetFilters: ["tags:sea", "tags:\\-1: odd"] }, [2005]],
    [{ facetFilters: ["tags:-sea"] }, [2010]],
    [{ facetFilters: [["year:1990", 'tags:say "x"']] }, [1990, 2010]],
    [{ facetFilters: [["free:false"], ["year:2020"]] }, [2020]],
    [{ numericFilters: ["year>=2005", "year<=2010"] }, [2005, 2010]],
    [{ numericFilters: ["year>=2010", "year>=2000", "year<2020"] }, [2010]],
    [{ numericFilters: ["year>1990", "year!=2010"] }, [2005, 2020]],
    [{ numericFilters: [["year=1990", "year>=2020"]] }, [1990, 2020]],
    [{ filters: "year < 2015", hitsPerPage: 2, page: 1 }, [2010]],
    [{ page: 9999 }, []],
  ];
  for (const [params, years] of cases) {
    const { hits } = await instant(params, { indexName: `${name}:year:asc` });
    assert.deepEqual(
      Array.from(hits, (hit) => hit.year),
      years,
      JSON.stringify(params),
    );
  }
  await assert.rejects(instant({ aroundLatLng: "1,2" }), /aroundLatLng is not supported/);
  await assert.rejects(instant({}, { indexName: "absent" }), { code: "collection_not_found" });
});

test("an index of one's own has its collection and parameters", async () => {
  const indices = { newest: { collection: name, sort: ["year:desc"] } };
  const result = await instant(
    { facets: "year", hitsPerPage: 2 },
    { indexName: "newest", indices, filter: "tags = sea" },
  );

  assert.deepEqual([ids(result), result.nbHits, result.nbPages], [["..", "2"], 3, 2]);
  assert.deepEqual(result.facets_stats, { year: { min: 1990, max: 2020 } });
});

test("highlights cover whole fields, and are escaped once", async () => {
  const hits = async (params) => (await instant({ query: "tide", ...params }, { sort: ["year:asc"] })).hits;
  const [first, second] = await hits({ attributesToSnippet: ["text:4"] });
  const [plain] = await hits({ highlightPreTag: "[", highlightPostTag: "]" });
  const { title, tags, by } = first._highlightResult;

  assert.equal(title.value, "<mark>Tides</mark> &lt;b&gt;&amp; &quot;time&#x27;s&quot;&lt;/b&gt;");
  assert.equal(plain._highlightResult.title.value, `[Tides] <b>& "time's"</b>`);
  assert.deepEqual([tags[0].value, tags[1].value], ["sea", "moon <mark>tides</mark>"]);
  assert.equal(by.name.value, "Ann <mark>Tide</mark>");
  assert.equal(second._highlightResult.text.value, BOOKS[1].text.replace("tide", "<mark>tide</mark>"));
  assert.equal(second._snippetResult.text.value, "…🌊 <mark>tide</mark> w0 w1…");
});
