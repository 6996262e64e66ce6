// The cluster's nodes, with those that have gone.

/**
 * @typedef {object} Member
 * @property {string} node
 * @property {string} state
 * @property {number} [sessions]
 * @property {number} [applied]
 * @property {number} [queued_bytes]
 * @property {number} [since_ms] when it went
 */
/**
 * The result of spillway.cluster.status.
 * @typedef {object} Status
 * @property {string} node
 * @property {Member[]} nodes
 * @property {Member[]} [gone]
 * @property {string | null} [leader]
 * @property {number} [applied]
 * @property {number} [lag]
 * @property {number} [rebuilds]
 */

/** @param {Status} status */
export const runsAlone = ({ node, nodes }) => node === "local" && nodes.length <= 1;

/** By name. @param {Status} status */
export const allNodes = ({ nodes, gone = [] }) =>
  [...nodes, ...gone].sort((one, other) => one.node.localeCompare(other.node));

/** Such as "2 of 3". @param {Status} status */
export function nodesUp(status) {
  const all = allNodes(status);
  return `${all.filter(({ state }) => state === "up").length} of ${all.length}`;
}

/** What is wrong with the cluster, or "" if nothing is. @param {Status} status */
export function troubleOf(status) {
  const sentences = allNodes(status)
    .filter(({ state }) => state !== "up")
    .map(({ node, state }) => `Node ${node} ${state === "left" ? "has" : "is"} ${state}.`);
  if (sentences.length === 0) return "";
  if (status.nodes.some(({ state }) => state !== "up"))
    sentences.push("The backlogs on a node that is not up are unknown.");
  return [`${nodesUp(status)} nodes are up.`, ...sentences].join(" ");
}
