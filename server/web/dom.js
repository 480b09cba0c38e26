// Elements are only ever built from nodes and strings, so no text can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} id
 */
export function find(tag, id) {
  const element = document.querySelector(`${tag}#${id}`);
  if (!element) throw new Error(`the page has no ${tag}#${id}`);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/**
 * A row's name and particulars; a button if it opens something.
 * @param {string | HTMLElement} name Text, or a `bdi` that holds it.
 * @param {string} particulars
 * @param {(button: HTMLElement) => void} [open]
 */
export function entry(name, particulars, open) {
  const children = [
    typeof name === "string" ? make("bdi", {}, name) : name,
    " ",
    make("span", { className: "small" }, particulars),
  ];
  if (!open) return make("div", { className: "entry" }, ...children);
  const button = make("button", { type: "button", className: "entry" }, ...children);
  button.addEventListener("click", () => open(button));
  return button;
}

/**
 * @param {string} text
 * @param {string} subject What it acts on, for those who hear the button without its row.
 * @param {() => void} onclick
 */
export function action(text, subject, onclick) {
  return make("button", { type: "button", className: "quiet", ariaLabel: `${text} ${subject}`, onclick }, text);
}

/**
 * @param {HTMLFormElement} form
 * @param {() => void} submit
 */
export function onSubmit(form, submit) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
}
