// The engine's data: from the server, or from the snapshot within an exported page.

const embedded = document.getElementById("snapshot");
const snapshot = embedded && JSON.parse(embedded.textContent);

export const isExport = Boolean(snapshot);
export class Unreachable extends Error {}

const unreachable = () => {
  throw new Unreachable("The dashboard's server cannot be reached. Still trying.");
};

// A module that the first view does not need. An export's import map has them by their bare names.
export const load = (name) => import(`${isExport ? "" : "./"}${name}.js`).catch(unreachable);

export async function get(path) {
  if (snapshot) {
    if (`/api/${path}` in snapshot) return snapshot[`/api/${path}`];
    throw new Error("This export leaves that out.");
  }
  const response = await fetch(`api/${path}`).catch(unreachable);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}
