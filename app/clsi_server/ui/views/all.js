// Every view. `needs` is what the collection must have for it: documents, or also a basis.
// `level` is what the key must be, as lib/access.js ranks them; by default `search`.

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
  { name: "search", title: "Search", group: "Find", component: Search, needs: "documents", level: "confined" },
  { name: "compare", title: "Compare", group: "Find", component: Compare, needs: "documents", level: "confined" },
  { name: "document", title: "Document", component: DocumentView, needs: "documents", level: "confined" },
  { name: "topics", title: "Topics", group: "Explore", component: Topics, needs: "basis" },
  { name: "map", title: "Map", group: "Explore", component: MapView, needs: "basis" },
  { name: "tree", title: "Dendrogram", group: "Explore", component: Tree, needs: "basis" },
  { name: "terms", title: "Terms", group: "Explore", component: Terms, needs: "basis" },
  { name: "duplicates", title: "Duplicates", group: "Explore", component: Duplicates, needs: "documents" },
  { name: "upload", title: "Upload", group: "Manage", component: Upload, level: "write" },
  { name: "index", title: "Index", group: "Manage", component: Index, level: "admin" },
  { name: "settings", title: "Settings", group: "Manage", component: Settings, level: "admin" },
  { name: "jobs", title: "Jobs", group: "Manage", component: Jobs, level: "admin" },
  { name: "keys", title: "Keys", group: "Manage", component: Keys, level: "owner" },
];
