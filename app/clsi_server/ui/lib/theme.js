// Light or dark: the system's choice, until the user makes their own.

import { createStore } from "./store.js";

const ITEM = "clsi-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export const theme = createStore();

function apply() {
  const chosen = localStorage.getItem(ITEM) ?? (system.matches ? "dark" : "light");
  document.documentElement.style.colorScheme = chosen;
  theme.set(chosen);
}

export function switchTheme() {
  const next = theme.get() === "dark" ? "light" : "dark";
  if ((next === "dark") === system.matches) localStorage.removeItem(ITEM);
  else localStorage.setItem(ITEM, next);
  apply();
}

system.addEventListener("change", apply);
apply();
