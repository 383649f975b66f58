// The state of one recording or live session, which all the panes of the run's view share.

import { computed, inject, type InjectionKey, shallowReactive } from "vue";
import { ask, explain, Refusal } from "../connection";
import type { Breakpoint, Failure, HistoryReply, Open, ProgramState, Step, TimelineReply, Wrote } from "../protocol";
import { loadScene, type Scene, type Where } from "./scene";

export type Move = "step" | "step_over" | "step_out" | "continue" | "step_back" | "reverse_continue";

/** The answer to "where did this come from?". */
export interface Origin {
  title: string;
  chain?: Step[] | undefined;
  history?: HistoryReply | undefined;
  note?: string | undefined;
}

export const BUDGET = 1 << 15;
export const LARGE_BUDGET = 1 << 20;
const SLICES = 500;
const MOST_QUEUED = 3;
const KEPT_OUTPUT = 200_000;

interface Shown {
  title?: string;
  failure?: Failure | null;
  note?: string | null;
  scene?: Scene;
  isRunning: boolean;
  isClosed: boolean;
  /** Whether the page may move the program. A live session is only followed at first. */
  hasControl: boolean;
  whole?: TimelineReply;
  breakpoints: Breakpoint[];
  output: Wrote[];
  isOutputCut: boolean;
  warnings: string[];
  origin?: Origin;
  error?: string;
  queued: number;
}

export function createViewer(subject: Omit<Open, "cmd">) {
  const isLive = Boolean(subject.session);
  const shown = shallowReactive<Shown>({
    isRunning: false,
    isClosed: false,
    hasControl: !isLive,
    breakpoints: [],
    output: [],
    isOutputCut: false,
    warnings: [],
    queued: 0,
  });
  let turn = Promise.resolve();
  let wanted: number | undefined;
  let latest: ProgramState | undefined;

  /** The session has one position, so whatever moves it or reads from it takes its turn. */
  function inTurn(work: () => Promise<unknown>): Promise<void> {
    shown.queued += 1;
    turn = turn
      .then(work)
      .then(
        () => undefined,
        (error) => void (error instanceof Refusal && error.code === "lost" ? 0 : (shown.error = explain(error))),
      )
      .finally(() => (shown.queued -= 1));
    return turn;
  }

  /** For what the user asks: the last error is no longer of interest. */
  function act(work: () => Promise<unknown>): Promise<void> {
    shown.error = undefined;
    return inTurn(work);
  }

  function takeNews(state: ProgramState): void {
    const messages = (state.warnings ?? []).map(({ message }) => message);
    shown.warnings = messages.length ? [...new Set([...shown.warnings, ...messages])].slice(-3) : shown.warnings;
    for (const stream of isLive ? (["stdout", "stderr"] as const) : []) {
      if (state[stream]) {
        let room = KEPT_OUTPUT;
        const all = [...shown.output, { stream, text: state[stream] }];
        shown.output = all.slice(all.findLastIndex(({ text }) => (room -= text.length + 100) < 0) + 1);
        shown.isOutputCut ||= room < 0 || Boolean(state.cut?.[stream]);
      }
    }
  }

  async function show(state: ProgramState, where: Where = {}): Promise<void> {
    takeNews(state);
    await display(state, where);
  }

  async function display(state: ProgramState, where: Where): Promise<void> {
    shown.isClosed ||= Boolean(state.closed);
    shown.isRunning = state.status === "running";
    if (shown.isRunning || shown.isClosed) {
      return;
    }
    shown.scene = await loadScene(state, where, shown.scene, isLive);
    if (isLive) {
      await listBreakpoints();
    }
    if (state.position != null && state.position >= (shown.whole?.events ?? 0)) {
      const whole = await timeline(0, null);
      // After the last call there may be many records of a traceback's text, with nothing to draw.
      const ends = [...whole.spans.map(({ end }) => end), ...whole.marks.map((mark) => mark.position)];
      shown.whole = { ...whole, end: ends.length ? Math.max(...ends) : whole.end };
    }
  }

  async function listBreakpoints(): Promise<void> {
    shown.breakpoints = (await ask("breakpoints", { budget: BUDGET })).breakpoints;
  }

  function timeline(start: number, end: number | null): Promise<TimelineReply> {
    return ask("timeline", { start, end, slices: SLICES, budget: LARGE_BUDGET });
  }

  async function goNow(position: number): Promise<void> {
    await show(await ask("goto", { position, budget: BUDGET }));
  }

  async function explainException(): Promise<void> {
    const { exception, chain } = await ask("why_raised", { budget: BUDGET });
    shown.origin = { title: exception ?? "No exception is recorded", chain };
  }

  return {
    shown,
    isLive,
    state: computed(() => shown.scene?.state),
    canMove: computed(() => shown.hasControl && !shown.isRunning && !shown.isClosed),
    timeline,
    explainException: () => act(explainException),

    open: (position?: number) =>
      act(async () => {
        const { title, state, failure, note } = await ask("open", subject);
        Object.assign(shown, { title, failure, note, output: [], breakpoints: [] });
        await show(state);
        if (position !== undefined && position !== state.position) {
          await goNow(position);
        }
        if (shown.scene?.state.exception && shown.scene.state.position != null) {
          await explainException();
        }
      }),

    /** Takes a state of a live session. When they come faster than they can be shown, only the last is. */
    follow(state: ProgramState): void {
      takeNews(state);
      latest = state;
      inTurn(async () => latest === state && display(state, {}));
    },

    /** While a scrub is being answered, only the newest position waits. */
    goto(position: number): void {
      const isWaiting = wanted !== undefined;
      wanted = position;
      if (!isWaiting) {
        act(() => {
          const newest = wanted ?? position;
          wanted = undefined;
          return goNow(newest);
        });
      }
    },

    move(cmd: Move): void {
      if (shown.queued <= MOST_QUEUED) {
        const thread = shown.scene?.where.thread;
        act(async () => show(await ask(cmd, { thread, wait: !isLive, budget: BUDGET })));
      }
    },

    pause: () => act(async () => show(await ask("pause", { budget: BUDGET }))),

    select: (where: Where) => act(async () => show(await ask("state", { ...where, budget: BUDGET }), where)),

    toggleBreakpoint: (file: string, line: number) =>
      act(async () => {
        const set = shown.breakpoints.find((each) => each.file === file && each.line === line);
        await (set ? ask("delete", { breakpoint: set.id }) : ask("break", { at: `${file}:${line}` }));
        await listBreakpoints();
      }),

    addBreakpoint: (at: string) =>
      act(async () => {
        await ask("break", { at });
        await listBreakpoints();
      }),

    deleteBreakpoint: (breakpoint: number) =>
      act(async () => {
        await ask("delete", { breakpoint });
        await listBreakpoints();
      }),

    /** With `position`, it goes there first, because that is where the name had the value that was clicked. */
    explainValue: (expr: string, position?: number) =>
      act(async () => {
        if (position !== undefined) {
          await goNow(position);
        }
        const fields = { ...shown.scene?.where, expr, budget: BUDGET };
        shown.origin = { title: expr, note: "Looking…" };
        try {
          const { chain, message, partial } = await ask("why", fields);
          shown.origin = { title: expr, chain, note: message ?? partial ?? undefined };
          shown.origin = { ...shown.origin, history: await ask("history", { ...fields, budget: BUDGET / 4 }) };
        } catch (error) {
          shown.origin = { ...shown.origin, note: explain(error) };
        }
      }),

    /** Goes to a line's latest run so far, or else to its last. Of a line that never ran, it says why. */
    visit: (file: string, line: number) =>
      act(async () => {
        const [fields, before] = [{ at: `${file}:${line}`, budget: BUDGET }, shown.scene?.state.position];
        let answer = await ask("why_not", fields);
        if (!answer.ran && shown.whole && before != null) {
          await ask("goto", { position: shown.whole.events - 1 });
          answer = await ask("why_not", fields).finally(() => ask("goto", { position: before }));
        }
        if (answer.position != null) {
          await goNow(answer.position);
        } else {
          shown.origin = { title: `Why line ${answer.line} did not run`, chain: answer.chain };
        }
      }),
  };
}

export type Viewer = ReturnType<typeof createViewer>;
export const VIEWER: InjectionKey<Viewer> = Symbol("viewer");

export function useViewer(): Viewer {
  return inject(VIEWER)!;
}
