// Joins the router, keeps joined, and shows the view that the address names.
import { cluster } from "./views/cluster.js";
import { badge, button, byId, clipped, element, fill } from "./parts/dom.js";
import { askForLogin, lastLogin } from "./views/login.js";
import { isError } from "./parts/messages.js";
import { Monitor } from "./model/monitor.js";
import { Names } from "./model/names.js";
import { overview } from "./views/overview.js";
import { manageTheme } from "./parts/preferences.js";
import { sessions } from "./views/sessions.js";
import { streams } from "./views/streams.js";
import { tail } from "./views/tail.js";
import { topics } from "./views/topics.js";
import { LOST, Session } from "./wamp/session.js";

/**
 * @typedef {object} Context
 * @property {Session} session
 * @property {import("./wamp/session.js").Login} login
 * @property {Names} names
 * @property {Monitor} monitor
 * @property {URLSearchParams} parameters from the address, after the view's name
 * @property {AbortSignal} signal tells the view that it is no longer shown
 */
/** @typedef {(context: Context) => Node[]} View */

const RETRY_MS = 2000;
const VIEWS = [
  { name: "overview", title: "Overview", show: overview },
  { name: "sessions", title: "Sessions", show: sessions },
  { name: "topics", title: "Topics", show: topics },
  { name: "streams", title: "Streams", show: streams },
  { name: "cluster", title: "Cluster", show: cluster },
  { name: "tail", title: "Tail & send", show: tail },
];

const place = byId("view");

/** @param {import("./parts/dom.js").Tone} tone @param {string} text */
const showConnection = (tone, text) => fill(byId("connection"), badge(tone, text));
/** @param {unknown} reason */
const isPassing = (reason) =>
  isError(reason, LOST) || isError(reason, "wamp.close.system_shutdown");

/** @param {Omit<Context, "parameters" | "signal">} context @param {AbortSignal} joined */
function showViews(context, joined) {
  const links = VIEWS.map(({ name, title }) => element("a", { href: `#${name}` }, title));
  byId("views").replaceChildren(...links);
  let shown = new AbortController();
  const navigate = () => {
    shown.abort();
    shown = new AbortController();
    const [name, query] = location.hash.slice(1).split("?");
    const view = VIEWS.find((one) => one.name === name) ?? VIEWS[0];
    links.forEach((link, index) => (link.ariaCurrent = VIEWS[index] === view ? "page" : null));
    document.title = `${view.title} · ${context.login.realm} · Spillway`;
    place.replaceChildren(
      ...view.show({ ...context, parameters: new URLSearchParams(query), signal: shown.signal }),
    );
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
  addEventListener("keydown", onKey, { signal: joined });
  joined.addEventListener("abort", () => shown.abort());
  navigate();
}

/**
 * Resolves with why the session has ended, or with nothing if the user has logged out.
 * @param {Session} session
 * @param {import("./wamp/session.js").Login} login
 */
async function work(session, login) {
  const joined = new AbortController();
  const names = new Names(session);
  const monitor = new Monitor(session, names);
  const showLiveness = () =>
    monitor.isLate ? showConnection("warn", "No answer") : showConnection("good", "Live");
  monitor.addEventListener("change", showLiveness, { signal: joined.signal });
  showLiveness();
  showViews({ session, login, names, monitor }, joined.signal);

  const reason = await new Promise((resolve) => {
    const who =
      login.method === "anonymous" ? session.authrole : `${session.authid} (${session.authrole})`;
    byId("account").replaceChildren(
      clipped(`${login.realm} · ${who}`),
      button("Log out", () => resolve(undefined), { class: "quiet" }),
    );
    session.ended.then(resolve);
  });
  joined.abort();
  session.close();
  for (const id of ["views", "account", "connection"]) byId(id).replaceChildren();
  return reason;
}

/** Tries for as long as the router is merely away. @param {import("./wamp/session.js").Login} login */
async function rejoin(login) {
  showConnection("bad", "Reconnecting");
  place.replaceChildren(
    element(
      "p",
      { class: "notice bad" },
      "The connection to the router is lost. The console keeps trying.",
    ),
  );
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    try {
      return await Session.open(login);
    } catch (error) {
      if (!isPassing(error)) throw error;
    }
  }
}

async function main() {
  manageTheme(byId("theme"));
  let login = lastLogin();
  /** @type {Promise<Session> | undefined} */
  let attempt = login.method === "anonymous" ? Session.open(login) : undefined;
  /** @type {unknown} */
  let reason;
  for (;;) {
    let session = await attempt?.catch((error) => void (reason = error));
    if (!session) {
      byId("connection").replaceChildren();
      // That the realm needs a login is no failure: the form says so by being there.
      const needsLogin =
        login.method === "anonymous" && isError(reason, "wamp.error.no_matching_auth_method");
      const last = needsLogin ? { ...login, method: "ticket" } : login;
      ({ session, login } = await askForLogin(place, last, needsLogin ? undefined : reason));
    }
    reason = await work(session, login);
    attempt = isPassing(reason) ? rejoin(login) : undefined;
  }
}

main();
