// The only place that calls `fetch`. Screens read through `requests.js`, and decide through `decide.js`.

const RETRY_PAUSES = [200, 800, 2000];

/** The server said no. A screen that has a remedy of its own knows the case by `code`, never by its words. */
export class Refusal extends Error {
  constructor({ error, code }) {
    super(error);
    this.code = code;
  }
}

export class NoAnswer extends Error {}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** The name stays with this tab, so that two people can share a server. */
export const setReviewer = (name) => sessionStorage.setItem("reviewer", name);
export const keepReviewer = (name) => sessionStorage.getItem("reviewer") ?? setReviewer(name);

async function call(path, options) {
  const reviewer = sessionStorage.getItem("reviewer");
  const headers = { ...options.headers };
  if (reviewer != null) headers.Reviewer = encodeURIComponent(reviewer);
  let response, text;
  try {
    response = await fetch(`api/${path}`, { ...options, headers });
    text = await response.text();
  } catch {
    throw new NoAnswer("The server does not answer. Start it again, and open the new address that it prints.");
  }
  if (response.ok) return JSON.parse(text);
  if (response.status === 403)
    throw new NoAnswer("This address is out of date. Open the one that the server printed last.");
  if (response.headers.get("Content-Type")?.includes("json")) throw new Refusal(JSON.parse(text));
  throw new Error("The server met a fault. Its terminal says more.");
}

export const withQuery = (path, query) => `${path}?${new URLSearchParams(query)}`;

export const get = (path, signal) => call(path, { signal });

export const post = (path, body = {}, signal) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal });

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
  throw new NoAnswer("The server did not answer.");
}
