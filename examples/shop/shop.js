const { service, key } = await (await fetch("config.json")).json();
const { Client, instantSearchClient } = await import(`${service}/client.js`);
const { widgets } = instantsearch;
const money = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });

const search = instantsearch({
  indexName: "products",
  searchClient: instantSearchClient(new Client(service, { key })),
  routing: true,
  future: { preserveSharedStateOnUnmount: true },
});

const product = (hit, { html, components: { Highlight, Snippet } }) => html`
  <article>
    <svg class="picture" data-colour=${hit.colour} aria-hidden="true"><use href="pictures.svg#${hit.picture}" /></svg>
    <p class="brand">${Highlight({ hit, attribute: "brand" })}</p>
    <h3>${Highlight({ hit, attribute: "name" })}</h3>
    <p class="description">${Snippet({ hit, attribute: "description" })}</p>
    <footer>
      <b class="price">${money.format(hit.price)}</b>
      ${hit.in_stock === false && html`<span class="sold-out">Sold out</span>`}
      ${hit.rating && html`<span class="rating">★ ${hit.rating}</span>`}
    </footer>
  </article>`;

search.addWidgets([
  widgets.configure({ hitsPerPage: 12, attributesToSnippet: ["description:12"] }),
  widgets.searchBox({ container: "#query", placeholder: "Search kettles, tents, headphones…", autofocus: true }),
  widgets.hierarchicalMenu({ container: "#categories", attributes: ["categories.lvl0", "categories.lvl1"] }),
  widgets.refinementList({
    container: "#brand",
    attribute: "brand",
    limit: 6,
    showMore: true,
    searchable: true,
    searchablePlaceholder: "Find a brand",
  }),
  widgets.rangeInput({ container: "#price", attribute: "price" }),
  widgets.refinementList({ container: "#colour", attribute: "colour", sortBy: ["name"] }),
  widgets.refinementList({ container: "#features", attribute: "features", operator: "and" }),
  widgets.toggleRefinement({ container: "#stock", attribute: "in_stock", templates: { labelText: () => "In stock" } }),
  widgets.stats({
    container: "#stats",
    templates: { text: ({ nbHits }) => `${nbHits} ${nbHits === 1 ? "product" : "products"}` },
  }),
  widgets.clearRefinements({ container: "#clear", templates: { resetLabel: () => "Clear filters" } }),
  widgets.sortBy({
    container: "#sort",
    items: [
      { label: "Best match", value: "products" },
      { label: "Lowest price", value: "products:price:asc" },
      { label: "Highest price", value: "products:price:desc" },
      { label: "Best rated", value: "products:rating:desc" },
    ],
  }),
  widgets.hits({
    container: "#hits",
    templates: { item: product, empty: () => "Nothing matches. Try fewer filters." },
  }),
  widgets.pagination({ container: "#pages", padding: 2 }),
]);

search.on("error", console.error).on("render", () => {
  Object.assign(document.getElementById("problem"), { hidden: !search.error, textContent: search.error?.message });
});
search.start();
