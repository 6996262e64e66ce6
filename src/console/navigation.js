// Shows the view that the address names, and the links and keys that lead to the others.
import { linkTo, readAddress } from "./parts/address.js";
import { byId, element } from "./parts/dom.js";
import { cluster } from "./views/cluster.js";
import { overview } from "./views/overview.js";
import { sessions } from "./views/sessions.js";
import { streams } from "./views/streams.js";
import { tail } from "./views/tail.js";
import { topics } from "./views/topics.js";

const VIEWS = [
  { name: "overview", title: "Overview", show: overview },
  { name: "sessions", title: "Sessions", show: sessions },
  { name: "topics", title: "Topics", show: topics },
  { name: "streams", title: "Streams", show: streams },
  { name: "cluster", title: "Cluster", show: cluster },
  { name: "tail", title: "Tail & send", show: tail },
];

/**
 * @param {string} realm
 * @param {Omit<import("./main.js").Context, "parameters" | "signal">} context
 * @param {AbortSignal} joined ends it all
 */
export function showViews(realm, context, joined) {
  const place = byId("view");
  const links = VIEWS.map(({ name, title }) => element("a", { href: linkTo(name) }, title));
  byId("views").replaceChildren(...links);
  let [current, shown] = [0, new AbortController()];

  // A view's link leads back to the state in which the view was left.
  const rememberState = () => {
    const values = Object.fromEntries(readAddress().parameters);
    links[current].href = linkTo(VIEWS[current].name, values);
  };
  const navigate = () => {
    shown.abort();
    shown = new AbortController();
    const { view, parameters } = readAddress();
    current = Math.max(
      0,
      VIEWS.findIndex(({ name }) => name === view),
    );
    links.forEach((link, index) => (link.ariaCurrent = index === current ? "page" : null));
    rememberState();
    document.title = `${VIEWS[current].title} · ${realm} · Spillway`;
    place.replaceChildren(...VIEWS[current].show({ ...context, parameters, signal: shown.signal }));
  };
  const onHashChange = () => {
    navigate();
    place.focus({ preventScroll: true });
  };
  /** @param {KeyboardEvent} event */
  const onKey = ({ key, target, altKey, ctrlKey, metaKey }) => {
    const isTyping = target instanceof Element && target.closest("input, textarea, select, dialog");
    if (!isTyping && !altKey && !ctrlKey && !metaKey) links[Number(key) - 1]?.click();
  };
  addEventListener("hashchange", onHashChange, { signal: joined });
  addEventListener("addresschange", rememberState, { signal: joined });
  addEventListener("keydown", onKey, { signal: joined });
  joined.addEventListener("abort", () => shown.abort());
  navigate();
}
