// Calls to the public API. Addresses are relative, so a proxy may put a prefix before them.

import { storedKey } from "./session.js";

const UNREACHABLE = "The service does not answer.";
const CUT_OFF = "The connection broke during the upload. Sending the file again does no harm.";
// A proxy refuses in its own way, without the service's problem details.
const BY_STATUS = {
  401: "The key is not accepted.",
  403: "This key may not do that.",
  408: "Sending it took too long.",
  413: "It is larger than the service, or a proxy in front of it, accepts.",
  429: "The service is busy. Try again in a moment.",
};
const TIMEOUT_MS = 60_000;
// The Date header has whole seconds, so a smaller difference between the clocks is noise.
const CLOCK_NOISE_S = 3;

let clockOffsetS = 0;

/** Seconds since 1970 by the service's clock, with which a phone's may disagree. */
export const now = () => Date.now() / 1000 + clockOffsetS;

/** `problem` is the reply's body, if it came from the service. */
class Refusal extends Error {
  constructor(message, status, problem) {
    super(message);
    this.status = status;
    this.problem = problem;
  }
}

/** A template tag for addresses: each value stays one segment, or one query value. */
export const url = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** An address with more query values, of which those that are null or undefined are left out. */
export function withQuery(path, values) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));
  return `${path}${path.includes("?") ? "&" : "?"}${query}`;
}

/** `signal` calls the request off. Without one it has a minute, and with null for ever. */
export async function send(method, path, body, signal = AbortSignal.timeout(TIMEOUT_MS)) {
  const headers = authorization();
  if (body !== undefined) headers["Content-Type"] = "application/json";
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) }).catch(
    () => Promise.reject(new Refusal(UNREACHABLE)),
  );
  const offsetS = (Date.parse(response.headers.get("Date")) - Date.now()) / 1000;
  clockOffsetS = Math.abs(offsetS) > CLOCK_NOISE_S ? offsetS : 0;
  if (!response.ok) throw refusal(response.status, await response.json().catch(() => null));
  return response;
}

export async function call(method, path, body, signal) {
  const response = await send(method, path, body, signal);
  return response.status === 204 ? null : response.json();
}

export const get = (path) => call("GET", path);

/** The items of every page of a list. */
export async function getAll(path) {
  const items = [];
  for (let after = 0; after !== null;) {
    const page = await get(withQuery(path, { limit: 1000, after }));
    items.push(...page.items);
    after = page.next;
  }
  return items;
}

/** Save a reply as a file. A plain link would not carry the key. */
export async function download(path, name) {
  const response = await send("GET", path, undefined, null);
  const content = await response.blob().catch(() => {
    throw new Refusal("The download was cut off.");
  });
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  // A browser may start to read it only later.
  setTimeout(() => URL.revokeObjectURL(href), TIMEOUT_MS);
}

/** Send a file as the body. Unlike `fetch`, this can tell `onProgress` the share that is sent. */
export function upload(method, path, file, onProgress = () => {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    // Closing or reloading the tab would cut it off, so the browser is to ask first.
    const hold = (event) => event.preventDefault();
    addEventListener("beforeunload", hold);
    request.onloadend = () => removeEventListener("beforeunload", hold);
    request.open(method, path);
    request.responseType = "json";
    request.setRequestHeader("Authorization", authorization().Authorization);
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onerror = () => reject(new Refusal(CUT_OFF));
    request.onload = () => {
      if (request.status < 300) resolve(request.response);
      else reject(refusal(request.status, request.response));
    };
    request.send(file);
  });
}

const authorization = () => ({ Authorization: `Bearer ${storedKey()}` });

function refusal(status, problem) {
  const otherwise = status < 500 ? "The request did not get through to the service." : UNREACHABLE;
  return new Refusal(problem?.detail ?? BY_STATUS[status] ?? otherwise, status, problem);
}
