// Calls to the server, and values that come from it.

import { redraw } from "./dom.js";
import { language } from "./language.js";

export const session = { isRefused: false };

/** Keeps the token where only this origin can read it. @param {string} token */
export function signIn(token) {
  localStorage.setItem("token", token);
  session.isRefused = false;
}

/** An integer that JavaScript would round stays as its digits. It slows parsing, so it is used only where one is.
 * @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
function exactly(_, value, context) {
  const digits = context?.source ?? "";
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(digits) ? digits : value;
}

/**
 * Throws a {@link Trouble} unless the server says that all went well.
 * @param {string} path @param {object} [body] @param {RequestInit} [options] @returns {Promise<any>}
 */
export async function api(path, body, options) {
  const headers = { authorization: `Bearer ${localStorage.getItem("token")}`, "accept-language": language() };
  let response, reply;
  try {
    const sent = body instanceof File ? body : JSON.stringify(body);
    response = await fetch(`api/${path}`, { method: body ? "POST" : "GET", headers, body: sent, ...options });
    const text = await response.text();
    reply = JSON.parse(text, /:-?\d{16,}[,}]/.test(text) ? exactly : undefined);
  } catch (error) {
    throw { error: String(error), code: "offline" };
  }
  session.isRefused = response.status === 401;
  if (!response.ok) throw reply;
  return reply;
}

/** @param {unknown} thrown */
export const troubleOf = (thrown) =>
  /** @type {Trouble} */ (thrown instanceof Error ? { error: String(thrown) } : thrown);

/**
 * A value that is on its way. The last one stays while the next is fetched.
 * @template T @param {() => Promise<T>} get @returns {Resource<T>}
 */
export function resource(get) {
  let latest = 0;
  /** @type {Resource<T>} */
  const self = {
    loading: true,
    async reload() {
      const own = ++latest;
      self.loading = true;
      const outcome = await get().then(
        (value) => ({ value, trouble: undefined }),
        (thrown) => ({ trouble: troubleOf(thrown) }),
      );
      if (own === latest) Object.assign(self, outcome, { loading: false });
      redraw();
    },
  };
  self.reload();
  return self;
}

/** @param {string} name */
export const pipelinePath = (name) => `pipelines/${encodeURIComponent(name)}`;
