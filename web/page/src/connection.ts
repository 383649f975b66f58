// The one WebSocket to the server. It is opened again whenever it is lost.

import { ref, shallowRef, watch } from "vue";
import { keepToken, token } from "./address";
import type { About, PageReplies, PageRequests, ProgramState, Wrote } from "./protocol";

const RETRY_MILLISECONDS = 1000;

export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly hint: string,
  ) {
    super(message);
  }
}

interface Pending {
  resolve(reply: never): void;
  reject(refusal: Refusal): void;
  onOutput?: ((piece: Wrote) => void) | undefined;
}

export const status = ref<"connecting" | "open" | "lost" | "locked">("connecting");
export const about = shallowRef<About>();
/** Each is given the states that nobody asked for. */
export const followers = new Set<(state: ProgramState) => void>();

const pending = new Map<number, Pending>();
let socket: WebSocket | undefined;
let lastId = 0;
let retry = 0;

watch(token, connect, { immediate: true });

export function ask<Command extends keyof PageReplies>(
  cmd: Command,
  fields: Partial<PageRequests[Command]> = {},
  onOutput?: (piece: Wrote) => void,
): Promise<PageReplies[Command]> {
  return new Promise((resolve, reject) => {
    if (socket?.readyState !== WebSocket.OPEN) {
      reject(lost());
      return;
    }
    pending.set(++lastId, { resolve, reject, onOutput });
    // Half of a surrogate pair is not text that the server could read.
    socket.send(JSON.stringify({ ...fields, cmd, id: lastId }, (_, value) => value?.toWellFormed?.() ?? value));
  });
}

/** What to tell the user of anything that was thrown. */
export function explain(error: unknown): string {
  return error instanceof Refusal ? `${error.message} ${error.hint}` : String(error);
}

/** Gives false if the token is refused. */
export async function fetchAbout(): Promise<boolean> {
  if (!/^[\w-]+$/.test(token.value)) {
    return false;
  }
  const response = await fetch("/api/about", { headers: { Authorization: `Bearer ${token.value}` } });
  if (response.ok) {
    about.value = await response.json();
  }
  return response.ok;
}

function lost(): Refusal {
  return new Refusal("lost", "The connection to the server is lost.", "");
}

async function connect(): Promise<void> {
  clearTimeout(retry);
  try {
    if (!(await fetchAbout())) {
      status.value = "locked";
      return;
    }
  } catch {
    tryAgain();
    return;
  }
  keepToken(token.value);
  if (socket === undefined) {
    socket = new WebSocket(`ws://${location.host}/ws`, ["langdebug", `token.${token.value}`]);
    socket.onopen = () => (status.value = "open");
    socket.onmessage = (event) => take(JSON.parse(event.data));
    socket.onclose = () => {
      socket = undefined;
      tryAgain();
    };
  } else if (socket.readyState === WebSocket.OPEN) {
    status.value = "open";
  }
}

function tryAgain(): void {
  status.value = "lost";
  pending.forEach((each) => each.reject(lost()));
  pending.clear();
  retry = setTimeout(connect, RETRY_MILLISECONDS);
}

function take(line: Record<"type" | "code" | "message" | "hint", string> & { id?: number; run?: number }): void {
  const waiting = pending.get(line.id ?? line.run ?? 0);
  if (line.type === "output") {
    waiting?.onOutput?.(line as unknown as Wrote);
  } else if (line.id === undefined) {
    followers.forEach((follow) => follow(line as ProgramState));
  } else {
    pending.delete(line.id);
    if (line.type === "error") {
      waiting?.reject(new Refusal(line.code, line.message, line.hint));
    } else {
      waiting?.resolve(line as never);
    }
  }
}
