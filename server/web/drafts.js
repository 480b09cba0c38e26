// Keeps what is typed and chosen in the forms over a reload.

import { find } from "./dom.js";
import { keep, kept } from "./kept.js";

for (const id of ["ask-form", "follow-form", "check-form", "claims-form", "review-form", "paste-form"]) {
  const form = find("form", id);
  /** @type {NodeListOf<HTMLInputElement>} */
  const fields = form.querySelectorAll("input:not([type=file]), select, textarea");
  for (const field of fields) {
    const name = `field-${field.id}`;
    const property = field.type === "checkbox" ? "checked" : "value";
    const draft = kept(name);
    if (draft !== null) Object.assign(field, { [property]: draft });
    field.addEventListener("input", () => keep(name, field[property]));
    form.addEventListener("reset", () => keep(name, null));
  }
}
