import { html } from "../lib/html.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

// Strokes on a grid of 24.
const PATHS = {
  search: `${ring(10.5, 10.5, 6.5)}M15.5 15.5 20 20`,
  compare: "M4 5h16v14H4zM9.3 5v14M14.7 5v14",
  topics: "M4 4h9v9H4zM16 4h4v9h-4zM4 16h5v4H4zM12 16h8v4h-8z",
  map: ring(7, 7, 2.5) + ring(17, 9, 3) + ring(9, 17, 3) + ring(18, 18, 1.2),
  tree: "M20 4h-6v6h6M14 7H7v10h5M20 14h-8v6h8M3 12h4",
  terms: "M4 7V5h12v2M10 5v14M7 19h6M15 12h6M18 12v7",
  duplicates: "M9 9h11v11H9zM5 15H4V4h11v1",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.5M4 15v5h16v-5",
  download: "M12 4v11M7.5 10.5 12 15l4.5-4.5M4 15v5h16v-5",
  index: "M4 4v16h16M7 17c1.5-7 5-9.5 13-10",
  settings: `M4 7h8M17 7h3M4 17h3M12 17h8${ring(14.5, 7, 2.5)}${ring(9.5, 17, 2.5)}`,
  jobs: `${ring(12, 12, 8.5)}M12 7.5V12l3 2`,
  keys: `${ring(8, 15.5, 4)}M11 12.5 19.5 4M16.5 7l3 3`,
  book: "M12 6.5C10 5 7 4.5 4 5v13c3-.5 6 0 8 1.5 2-1.5 5-2 8-1.5V5c-3-.5-6 0-8 1.5v13",
  theme: `${ring(12, 12, 8.5)}M12 3.5v17M12 8h7M12 12h8.5M12 16h7`,
  leave: "M10 4H4v16h6M9 12h11M16 8l4 4-4 4",
  plus: "M12 5v14M5 12h14",
  close: "M7 7l10 10M17 7 7 17",
  check: "M5 12.5 10 17l9-10",
  alert: `${ring(12, 12, 8.5)}M12 7.5V13M12 16.2v.1`,
};

export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;
