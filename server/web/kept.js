// What outlasts a reload. It is the tab's own, and goes when the tab is closed.

const PREFIX = "ear-";

/**
 * @param {string} name
 * @param {unknown} value
 */
export function keep(name, value) {
  try {
    sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
  } catch {
    // It is over the browser's quota, and an older value must not come back in its place.
    sessionStorage.removeItem(PREFIX + name);
  }
}

/** @param {string} name */
export function kept(name) {
  return JSON.parse(sessionStorage.getItem(PREFIX + name) ?? "null");
}
