// All that is shown of one frame at one stop. It is fetched together, so that the panes never disagree.

import { ask, explain } from "../connection";
import type { Contents, ProgramState, TrailReply, Waiter } from "../protocol";

const SOURCE_BUDGET = 1 << 21;
const BUDGET = 1 << 14;
const MOST_LINES = 20_000;
export const PAGE = 100;

export interface Where {
  frame?: number;
  thread?: string;
}

export interface SourceText {
  file: string;
  lines: string[];
  /** How many more lines the file has. */
  missing: number;
  /** Null where that is not known. */
  ran: Set<number> | null;
}

export interface Scene {
  state: ProgramState;
  where: Where;
  /** The text, or why there is none. */
  source: SourceText | string;
  variables: Contents | string;
  trail: TrailReply | undefined;
  threads: Waiter[];
}

/** A recording's source is kept from the scene before. A live program's may have been reloaded since. */
export async function loadScene(
  state: ProgramState,
  where: Where,
  before: Scene | undefined,
  isLive: boolean,
): Promise<Scene> {
  if (state.status === "exited") {
    const why = "The program has ended.";
    return { state, where, source: before?.source ?? why, variables: why, trail: undefined, threads: [] };
  }
  const isRecorded = state.position != null;
  const kept = !isLive && typeof before?.source === "object" && isShowing(before.source, state) && before.source;
  const [source, variables, trail, waiters] = await Promise.all([
    kept || loadSource(where, isRecorded).catch(explain),
    ask("inspect", { ...where, count: PAGE, budget: BUDGET }).catch(explain),
    isRecorded ? ask("trail", { ...where, budget: 4 * BUDGET }).catch(() => undefined) : undefined,
    ask("threads", { budget: BUDGET }).catch(() => undefined),
  ]);
  return { state, where, source, variables, trail, threads: waiters?.threads ?? [] };
}

function isShowing({ file, lines }: SourceText, state: ProgramState): boolean {
  const text = lines[(state.line ?? 0) - 1]?.trim() ?? "";
  return file === state.file && text.startsWith(state.source?.replace(/…$/, "") ?? "");
}

async function loadSource(where: Where, isRecorded: boolean): Promise<SourceText> {
  const [{ file, lines, total }, covered] = await Promise.all([
    ask("source", { ...where, count: MOST_LINES, budget: SOURCE_BUDGET }),
    isRecorded ? ask("coverage", { ...where, budget: SOURCE_BUDGET }).catch(() => undefined) : undefined,
  ]);
  const ran = covered?.ran ? new Set(covered.ran) : null;
  return { file, lines: lines.map(({ text }) => text), missing: total - lines.length, ran };
}
