import { followChanges } from "./queries.js";
import { isExported, keepToken } from "./api.js";
import { html, render } from "./libraries.js";
import { Shell } from "./shell.js";

if (!isExported) {
  keepToken();
  followChanges();
}
render(html`<${Shell} />`, document.body);
