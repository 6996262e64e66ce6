// Takes JSON apart without parsing its values. JSON.parse would turn 20.00 into 20, round large
// integers and reorder keys, and the console must show a payload as it was sent.

/**
 * The text of each item of a list. For an object, its keys and values take turns.
 * @param {string} json a valid list or object
 */
export function itemsOf(json) {
  /** @type {string[]} */
  const items = [];
  let [depth, start] = [0, 0];
  const endItem = (/** @type {number} */ at) => {
    items.push(json.slice(start, at).trim());
    start = at + 1;
  };
  for (let at = 0; at < json.length; ++at) {
    const character = json[at];
    if (character === '"') {
      while (++at < json.length && json[at] !== '"') if (json[at] === "\\") ++at;
    } else if (character === "[" || character === "{") {
      if (++depth === 1) start = at + 1;
    } else if (character === "]" || character === "}") {
      if (--depth === 0) endItem(at);
    } else if (character === "," || character === ":") {
      if (depth === 1) endItem(at);
    }
  }
  return items.filter(Boolean);
}

/** The text of each value of an object, by its key. @param {string} json a valid object */
export function membersOf(json) {
  const items = itemsOf(json);
  /** @type {Map<string, string>} */
  const members = new Map();
  for (let at = 0; at < items.length; at += 2) members.set(JSON.parse(items[at]), items[at + 1]);
  return members;
}
