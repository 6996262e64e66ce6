// The login form. A secret is kept in memory alone, and the rest in the browser's storage.
import { realmInAddress } from "../parts/address.js";
import { box, element, field, form, select } from "../parts/dom.js";
import { Notice } from "../parts/messages.js";
import { recall, remember } from "../parts/preferences.js";
import { Session } from "../wamp/session.js";

/** @typedef {import("../wamp/session.js").Login} Login */

/** As last time, without the secret. `?realm=` in the address goes first. @returns {Login} */
export function lastLogin() {
  const realm = realmInAddress() ?? recall("realm") ?? "realm1";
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
  const method = select({
    anonymous: "Anonymous",
    ticket: "Ticket",
    token: "Token",
    wampcra: "WAMP-CRA",
  });
  const authid = element("input", { required: "", autocomplete: "username", value: last.authid });
  const secret = element("input", {
    required: "",
    type: "password",
    autocomplete: "current-password",
  });
  const token = element("input", { required: "", type: "password", autocomplete: "off" });
  const credentials = [
    { control: authid, label: field("Authid", authid), methods: ["ticket", "wampcra"] },
    { control: secret, label: field("Ticket or secret", secret), methods: ["ticket", "wampcra"] },
    { control: token, label: field("Access token", token), methods: ["token"] },
  ];
  const notice = new Notice();
  if (failure) notice.show(failure);

  method.value = last.method;
  const fitToMethod = () => {
    for (const { control, label, methods } of credentials)
      control.disabled = label.hidden = !methods.includes(method.value);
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
        secret: method.value === "token" ? token.value.trim() : secret.value,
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
      ...credentials.map(({ label }) => label),
      notice.element,
      element("button", { class: "primary" }, "Log in"),
    );
    place.replaceChildren(box("card login", fields));
    if (!token.disabled) token.focus();
    else (secret.disabled || !authid.value ? realm : secret).focus();
  });
}
