// The login form. A secret is kept in memory alone, and the rest in the browser's storage.
import { box, element, field, form, select } from "../parts/dom.js";
import { Notice } from "../parts/messages.js";
import { recall, remember } from "../parts/preferences.js";
import { Session } from "../wamp/session.js";

/** @typedef {import("../wamp/session.js").Login} Login */

/** As last time, without the secret. `?realm=` in the address goes first. @returns {Login} */
export function lastLogin() {
  const realm = new URLSearchParams(location.search).get("realm") ?? recall("realm") ?? "realm1";
  return {
    realm,
    method: recall("method") ?? "anonymous",
    authid: recall("authid") ?? "",
    secret: "",
  };
}

/**
 * Shows the form until a login succeeds.
 * @param {HTMLElement} place
 * @param {Login} last
 * @param {unknown} [failure] what led here
 * @returns {Promise<{session: Session, login: Login}>}
 */
export function askForLogin(place, last, failure) {
  const realm = element("input", { required: "", spellcheck: "false", value: last.realm });
  const method = select({ anonymous: "Anonymous", ticket: "Ticket", wampcra: "WAMP-CRA" });
  const authid = element("input", { required: "", autocomplete: "username", value: last.authid });
  const secret = element("input", {
    required: "",
    type: "password",
    autocomplete: "current-password",
  });
  const credentials = [field("Authid", authid), field("Ticket or secret", secret)];
  const notice = new Notice();
  if (failure) notice.show(failure);

  method.value = last.method;
  const fitToMethod = () => {
    authid.disabled = secret.disabled = method.value === "anonymous";
    for (const part of credentials) part.hidden = authid.disabled;
  };
  method.onchange = fitToMethod;
  fitToMethod();

  return new Promise((resolve) => {
    let isTrying = false;
    const submit = async () => {
      if (isTrying) return;
      isTrying = true;
      const login = {
        realm: realm.value.trim(),
        method: method.value,
        authid: authid.value,
        secret: secret.value,
      };
      try {
        resolve({ session: await Session.open(login), login });
        remember({ realm: login.realm, method: login.method, authid: login.authid });
      } catch (error) {
        notice.show(error);
        isTrying = false;
      }
    };
    const fields = form(
      "fields",
      submit,
      element("h1", {}, "Log in"),
      element(
        "p",
        { class: "muted" },
        "The console is a WAMP client, and sees what its role may see.",
      ),
      field("Realm", realm),
      field("Method", method),
      ...credentials,
      notice.element,
      element("button", { class: "primary" }, "Log in"),
    );
    place.replaceChildren(box("card login", fields));
    (secret.disabled || !authid.value ? realm : secret).focus();
  });
}
