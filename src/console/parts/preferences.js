// What the browser remembers between visits, where its settings allow that; and the theme.

/** @param {string} key */
export function recall(key) {
  try {
    return localStorage.getItem(`spillway.${key}`);
  } catch {
    return null;
  }
}

/** @param {Record<string, string>} values */
export function remember(values) {
  try {
    for (const [key, value] of Object.entries(values))
      localStorage.setItem(`spillway.${key}`, value);
  } catch {
    // The choice then lasts as long as the page.
  }
}

/** Follows the system until the user presses `toggle`. @param {HTMLElement} toggle */
export function manageTheme(toggle) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = recall("theme");
  const isDark = () => (chosen ? chosen === "dark" : system.matches);
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    toggle.textContent = isDark() ? "Light theme" : "Dark theme";
    document.dispatchEvent(new Event("themechange"));
  };
  system.onchange = apply;
  toggle.onclick = () => {
    chosen = isDark() ? "light" : "dark";
    remember({ theme: chosen });
    apply();
  };
  apply();
}
