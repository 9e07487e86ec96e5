// The theme is light or dark. It follows the system until the reader chooses one.
import { signal } from "./signal.js";

const system = matchMedia("(prefers-color-scheme: dark)");
export const theme = signal();

function apply() {
  const name = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

export function switchTheme() {
  const isDark = document.documentElement.dataset.theme === "dark";
  localStorage.setItem("theme", isDark ? "light" : "dark");
  apply();
}

system.addEventListener("change", apply);
apply();
