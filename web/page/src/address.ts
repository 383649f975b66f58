// The page's address is in the URL's hash, which a browser sends to no server.

import { shallowRef } from "vue";

const TOKEN_KEY = "langdebug.token";

export const token = shallowRef(localStorage.getItem(TOKEN_KEY) ?? "");
export const address = shallowRef(readAddress());
addEventListener("hashchange", () => (address.value = readAddress()));

export function keepToken(given: string): void {
  localStorage.setItem(TOKEN_KEY, given);
}

/** The token is taken out, so that an address that is copied from the browser does not give it away. */
function readAddress(): URLSearchParams {
  const fields = new URLSearchParams(location.hash.slice(1));
  const given = fields.get("token");
  if (given !== null) {
    token.value = given;
    fields.delete("token");
    history.replaceState(null, "", hashOf(fields));
  }
  return fields;
}

export function hashOf(fields: Record<string, string> | URLSearchParams): string {
  return `#${new URLSearchParams(fields).toString().replace(/=(?=&|$)/g, "")}`;
}

/** Changes the address without a new entry in the browser's history. */
export function replaceAddress(hash: string): void {
  history.replaceState(null, "", hash);
  address.value = readAddress();
}
