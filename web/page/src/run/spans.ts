// What the timeline and the flame chart share: both lay positions out from left to right.

import type { CallSpan, TimelineReply } from "../protocol";

/** Where a position begins, as a percentage of the range. */
export function percent({ start, end }: TimelineReply, position: number): number {
  return (100 * (position - start)) / (end + 1 - start);
}

export function byThread({ spans }: TimelineReply): { thread: string; spans: CallSpan[]; depth: number }[] {
  const threads = new Map<string, CallSpan[]>();
  for (const span of spans) {
    (threads.get(span.thread) ?? threads.set(span.thread, []).get(span.thread))?.push(span);
  }
  return [...threads].map(([thread, own]) => ({ thread, spans: own, depth: (own.at(-1)?.depth ?? 0) + 1 }));
}

/** One function has the same hue everywhere. Red is kept for exceptions. */
export function colourOf({ function: name, raised }: CallSpan): string {
  if (raised || name === null) {
    return raised ? "light-dark(#f7b4ba, #843540)" : "var(--line)";
  }
  const hue = 70 + ([...name].reduce((sum, each) => (sum * 31 + each.charCodeAt(0)) % 9973, 7) % 230);
  return `light-dark(oklch(0.88 0.07 ${hue}), oklch(0.42 0.07 ${hue}))`;
}
