// Every view. `needs` is what the collection must have for it: documents, or also a basis.

import { Compare } from "./compare.js";
import { DocumentView } from "./document.js";
import { Duplicates } from "./duplicates.js";
import { Index } from "./index.js";
import { Jobs } from "./jobs.js";
import { Keys } from "./keys.js";
import { MapView } from "./map.js";
import { Search } from "./search.js";
import { Settings } from "./settings.js";
import { Terms } from "./terms.js";
import { Topics } from "./topics.js";
import { Tree } from "./tree.js";
import { Upload } from "./upload.js";

export const VIEWS = [
  { name: "search", title: "Search", group: "Find", component: Search, needs: "documents" },
  { name: "compare", title: "Compare", group: "Find", component: Compare, needs: "documents" },
  { name: "document", title: "Document", component: DocumentView, needs: "documents" },
  { name: "topics", title: "Topics", group: "Explore", component: Topics, needs: "basis" },
  { name: "map", title: "Map", group: "Explore", component: MapView, needs: "basis" },
  { name: "tree", title: "Dendrogram", group: "Explore", component: Tree, needs: "basis" },
  { name: "terms", title: "Terms", group: "Explore", component: Terms, needs: "basis" },
  { name: "duplicates", title: "Duplicates", group: "Explore", component: Duplicates, needs: "documents" },
  { name: "upload", title: "Upload", group: "Manage", component: Upload },
  { name: "index", title: "Index", group: "Manage", component: Index, admin: true },
  { name: "settings", title: "Settings", group: "Manage", component: Settings, admin: true },
  { name: "jobs", title: "Jobs", group: "Manage", component: Jobs, admin: true },
  { name: "keys", title: "Keys", group: "Manage", component: Keys, admin: true },
];
