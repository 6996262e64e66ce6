// The page's state in its address: /console?realm=NAME#VIEW?KEY=VALUE. A reload or a link that is
// passed on then shows the same.

/** The view that the address names, and that view's state. */
export function readAddress() {
  const [, view, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, parameters: new URLSearchParams(query) };
}

/** Empty values are left out. @param {string} view @param {Record<string, string>} [values] */
export function linkTo(view, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value !== ""));
  return `#${view}${query.size === 0 ? "" : `?${query}`}`;
}

/** Changes some of the open view's state, without a step in the history. @param {Record<string, string>} values */
export function keepInAddress(values) {
  const { view, parameters } = readAddress();
  history.replaceState(null, "", linkTo(view, { ...Object.fromEntries(parameters), ...values }));
  dispatchEvent(new Event("addresschange"));
}

/**
 * Sets a control from the address, and keeps the address up to date with it.
 * @param {HTMLInputElement | HTMLSelectElement} control
 * @param {string} key
 */
export function bindToAddress(control, key) {
  const initial = control.value;
  control.value = readAddress().parameters.get(key) ?? initial;
  // A list takes no value that it does not offer.
  if (control.value === "") control.value = initial;
  control.addEventListener("input", () =>
    keepInAddress({ [key]: control.value === initial ? "" : control.value }),
  );
}

export const realmInAddress = () => new URLSearchParams(location.search).get("realm");

/** @param {string} realm */
export function keepRealmInAddress(realm) {
  const url = new URL(location.href);
  url.searchParams.set("realm", realm);
  history.replaceState(null, "", url);
}
