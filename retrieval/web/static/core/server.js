// Talking to the server.

const RETRY_PAUSES = [200, 800, 2000];

export class NoAnswer extends Error {}
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** The name stays with this tab, so that two people can share a server. */
export const setReviewer = (name) => sessionStorage.setItem("reviewer", name);
export const keepReviewer = (name) => sessionStorage.getItem("reviewer") ?? setReviewer(name);

async function call(path, options = {}) {
  const reviewer = sessionStorage.getItem("reviewer");
  const headers = { ...options.headers, ...(reviewer != null && { Reviewer: encodeURIComponent(reviewer) }) };
  let response, text;
  try {
    response = await fetch(`api/${path}`, { ...options, headers });
    text = await response.text();
  } catch {
    throw new NoAnswer("The server does not answer. Start it again, and open the new address that it prints.");
  }
  if (response.status === 403)
    throw new Error("This address is out of date. Open the one that the server printed last.");
  const isJson = response.headers.get("Content-Type")?.includes("json");
  if (!response.ok)
    throw new Error(isJson ? JSON.parse(text).error : "The server met a fault. Its terminal says more.");
  return JSON.parse(text);
}

const lastAsked = new Map();

/** Replies from one path come in the order of asking, so that an older one never replaces a newer one on screen. */
export function get(path, query) {
  const reply = call(query ? `${path}?${new URLSearchParams(query)}` : path);
  const inTurn = Promise.allSettled([lastAsked.get(path), reply]).then(() => reply);
  lastAsked.set(path, inTurn);
  return inTurn;
}

export const post = (path, body = {}) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/** Asks again if the reply is lost. The server knows the request by its id, and carries it out once. */
export async function postOnce(path, body) {
  const request = { ...body, request: crypto.randomUUID() };
  for (const wait of RETRY_PAUSES) {
    try {
      return await post(path, request);
    } catch (error) {
      if (!(error instanceof NoAnswer)) throw error;
    }
    await pause(wait);
  }
  throw new NoAnswer(
    "The server did not answer, so your last decision may or may not be saved. Check it when the server is back.",
  );
}
