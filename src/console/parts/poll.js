// Keeps a part of the page fresh without burdening the router.
import { isForbidden } from "../wamp/errors.js";

const INTERVAL_MS = 1000;
const LONGEST_INTERVAL_MS = 10_000;
// A poll rests so many times as long as it took, so that a large or busy router is asked less often.
const REST = 10;

/**
 * Runs `update` now and then again and again, one run at a time and only while the page is seen.
 * @param {AbortSignal} signal ends it
 * @param {import("./messages.js").Notice} notice gets the failures
 * @param {() => Promise<void>} update
 * @returns {() => void} asks for the next run at once
 */
export function poll(signal, notice, update) {
  let wake = () => {};
  let isWanted = false;
  const hurry = () => {
    isWanted = true;
    wake();
  };
  const run = async () => {
    if (document.hidden) return LONGEST_INTERVAL_MS;
    const began = performance.now();
    try {
      await update();
      notice.clear();
    } catch (error) {
      notice.show(error);
      if (isForbidden(error)) return LONGEST_INTERVAL_MS;
    }
    return Math.min(Math.max(INTERVAL_MS, REST * (performance.now() - began)), LONGEST_INTERVAL_MS);
  };
  const repeat = async () => {
    while (!signal.aborted) {
      isWanted = false;
      const rest = await run();
      if (isWanted) continue;
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
        setTimeout(wake, rest);
      });
    }
  };
  document.addEventListener("visibilitychange", hurry, { signal });
  repeat();
  return hurry;
}
