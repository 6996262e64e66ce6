// The answer to a WAMP-CRA challenge.

/** @typedef {{challenge: string, salt?: string, iterations?: number, keylen?: number}} Challenge */

/** @param {string} text */
const utf8 = (text) => new TextEncoder().encode(text);
/** @param {ArrayBuffer} bytes */
const base64 = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes)));

/** @param {Challenge} extra @param {string} secret */
export async function signChallenge({ challenge, salt, iterations = 1000, keylen = 32 }, secret) {
  const { subtle } = crypto;
  if (!subtle)
    throw new Error("Browsers offer what WAMP-CRA needs only over HTTPS or on localhost.");
  let key = secret;
  if (salt !== undefined) {
    const password = await subtle.importKey("raw", utf8(secret), "PBKDF2", false, ["deriveBits"]);
    const derivation = { name: "PBKDF2", hash: "SHA-256", salt: utf8(salt), iterations };
    key = base64(await subtle.deriveBits(derivation, password, 8 * keylen));
  }
  const hmac = { name: "HMAC", hash: "SHA-256" };
  const signer = await subtle.importKey("raw", utf8(key), hmac, false, ["sign"]);
  return base64(await subtle.sign(hmac, signer, utf8(challenge)));
}
