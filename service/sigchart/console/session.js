// The key, which lasts as long as the tab, and the place in the console, which is in the address.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { useLatest } from "./parts/latest.js";

const KEY_ITEM = "sigchart.key";

export const storedKey = () => sessionStorage.getItem(KEY_ITEM);

export function signIn(key) {
  sessionStorage.setItem(KEY_ITEM, key);
  dispatchEvent(new Event("hashchange"));
}

export function signOut() {
  if (!mayLeave()) return;
  sessionStorage.removeItem(KEY_ITEM);
  dispatchEvent(new Event("hashchange"));
}

export const address = (place) => `#${new URLSearchParams(place)}`;

export function go(place) {
  location.hash = address(place);
}

/** The present address with a `change`, in which null takes a choice out. */
export function changed(change) {
  const { key, ...place } = { ...read(), ...change };
  return address(Object.entries(place).filter(([, value]) => value !== null));
}

/** Change part of the address, with no step in the browser's history. */
export function amend(change) {
  history.replaceState(null, "", changed(change));
  dispatchEvent(new Event("hashchange"));
}

/**
 * `[choices, choose]`: state that is kept in the address, so that a reload or a link has it too.
 *
 * A choice has the type of its default, or is text if that is null. It lasts from view to view,
 * until another site is chosen. `choose({name: null})` goes back to the default.
 */
export function useChoices(defaults) {
  const session = useSession();
  const entries = Object.entries(defaults).map(([name, usual]) => [
    name,
    typed(session[name], usual),
  ]);
  return [Object.fromEntries(entries), amend];
}

function typed(text, usual) {
  if (text === undefined) return usual;
  if (typeof usual === "boolean") return text === "true";
  if (typeof usual === "number") return Number.isFinite(Number(text)) ? Number(text) : usual;
  return text;
}

/** `{key, site, view}` and the choices. A key in a link is taken out of the address bar. */
function read() {
  const { key, ...place } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (key) {
    sessionStorage.setItem(KEY_ITEM, key);
    history.replaceState(null, "", (accepted = address(place)));
  }
  return { ...place, key: storedKey() };
}

export function useSession() {
  const [session, setSession] = useState(read);
  useEffect(() => {
    const update = () => setSession(read());
    addEventListener("hashchange", update);
    // The address may have changed between drawing and listening.
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return session;
}

/** Ask before a reload, or a change of one of these `choices`, drops work that `isUnsaved()`. */
export function useLeaveGuard(choices, isUnsaved) {
  const unsaved = useLatest(isUnsaved);
  useLayoutEffect(() => {
    const own = { choices, unsaved };
    guards.add(own);
    return () => guards.delete(own);
  }, []);
}

const guards = new Set();
const losing = (leaves = () => true) =>
  [...guards].some(({ choices, unsaved }) => choices.some(leaves) && unsaved());
export const mayLeave = (leaves) =>
  !losing(leaves) || confirm("Drop the changes that are not saved?");

// This listener is the first, so it can put the address back before any view has read it.
let accepted = location.hash;
addEventListener("hashchange", () => {
  const [from, to] = [accepted, location.hash].map((hash) => new URLSearchParams(hash.slice(1)));
  if (mayLeave((choice) => from.get(choice) !== to.get(choice))) accepted = location.hash;
  else history.replaceState(null, "", accepted);
});
addEventListener("beforeunload", (event) => losing() && event.preventDefault());

/** What a key's role allows. An admin of every site `own`s the service. */
export function permissions({ role, sites }) {
  const admin = role === "admin";
  return { read: role !== "ingest", ingest: role !== "read", admin, own: admin && !sites };
}
