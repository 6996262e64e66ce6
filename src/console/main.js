// Joins the router, stays joined, and says whether what the page shows is live.
import { Monitor } from "./model/monitor.js";
import { Names } from "./model/names.js";
import { Trends } from "./model/trends.js";
import { staleVerdict } from "./model/verdict.js";
import { Workbench } from "./model/workbench.js";
import { showViews } from "./navigation.js";
import { keepRealmInAddress } from "./parts/address.js";
import { badge, button, byId, element, fill } from "./parts/dom.js";
import { manageTheme } from "./parts/preferences.js";
import { askForLogin, lastLogin } from "./views/login.js";
import { isError, isTemporary } from "./wamp/errors.js";
import { Session } from "./wamp/session.js";

/**
 * @typedef {object} Context
 * @property {Session} session
 * @property {Names} names
 * @property {Monitor} monitor
 * @property {Trends} trends
 * @property {Workbench} workbench
 * @property {URLSearchParams} parameters from the address, after the view's name
 * @property {AbortSignal} signal tells the view that it is no longer shown
 */
/**
 * @typedef {(context: Context) => Node[]} View
 * @typedef {import("./wamp/session.js").Login} Login
 */

const RETRY_MS = 2000;

const place = byId("view");

/** @param {import("./parts/dom.js").Tone} tone @param {string} text */
const showConnection = (tone, text) => fill(byId("connection"), badge(tone, text));

/** @param {number} staleMs as the monitor has it */
function showFreshness(staleMs) {
  showConnection(staleMs ? "warn" : "good", staleMs ? "Stale" : "Live");
  const { headline, detail } = staleVerdict(staleMs);
  fill(byId("stale"), staleMs ? `${headline}. ${detail}` : "");
  document.body.classList.toggle("stale", staleMs > 0);
}

/**
 * Resolves with why the session has ended, or with nothing if the user has logged out.
 * @param {Session} session
 * @param {Login} login
 * @param {Workbench} workbench
 */
async function work(session, login, workbench) {
  const joined = new AbortController();
  const monitor = new Monitor(session);
  const onChange = () => showFreshness(monitor.staleMs);
  monitor.addEventListener("change", onChange, { signal: joined.signal });
  onChange();
  const context = { session, names: new Names(session), monitor, trends: new Trends(), workbench };
  showViews(login.realm, context, joined.signal);

  const reason = await new Promise((resolve) => {
    const who =
      login.method === "anonymous" ? session.authrole : `${session.authid} (${session.authrole})`;
    byId("account").replaceChildren(
      element("bdi", {}, `${login.realm} · ${who}`),
      button("Log out", () => resolve(undefined), { class: "quiet" }),
    );
    session.ended.then(resolve);
  });
  joined.abort();
  session.close();
  showFreshness(0);
  for (const id of ["views", "account", "connection"]) byId(id).replaceChildren();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  return reason;
}

/** Tries for as long as the router is merely away. @param {Login} login */
async function rejoin(login) {
  showConnection("bad", "Reconnecting");
  const text = "The connection to the router is lost. The console keeps trying.";
  place.replaceChildren(element("p", { class: "notice bad" }, text));
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    try {
      return await Session.open(login);
    } catch (error) {
      if (!isTemporary(error)) throw error;
    }
  }
}

/** Works through any number of lost connections, and resolves as `work` does. @param {Session} session @param {Login} login */
async function stayJoined(session, login) {
  keepRealmInAddress(login.realm);
  const workbench = new Workbench(session);
  try {
    for (;;) {
      const reason = await work(workbench.session, login, workbench);
      if (!isTemporary(reason)) return reason;
      workbench.session = await rejoin(login);
    }
  } catch (refusal) {
    return refusal;
  } finally {
    workbench.close();
    byId("connection").replaceChildren();
  }
}

async function main() {
  manageTheme(byId("theme"));
  let login = lastLogin();
  /** @type {unknown} */
  let reason;
  if (login.method === "anonymous") {
    reason = await Session.open(login).then(
      (session) => stayJoined(session, login),
      (refusal) => refusal,
    );
    // That the realm needs a login is no failure: the form says so by being there.
    if (isError(reason, "wamp.error.no_matching_auth_method"))
      [login, reason] = [{ ...login, method: "ticket" }, undefined];
  }
  for (;;) {
    const joined = await askForLogin(place, login, reason);
    login = joined.login;
    reason = await stayJoined(joined.session, login);
  }
}

main();
