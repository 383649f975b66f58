<script setup lang="ts">
import { computed, ref, shallowRef, useTemplateRef, watch } from "vue";
import type { Piece } from "../monaco";
import { useViewer } from "./viewer";

const LINE_PIXELS = 20;
// Only the lines in view are on the page, with this many more on each side.
const MARGIN = 15;
const MOST_IN_VIEW = 90;
const LONGEST_LINE = 1000;
const REST_MILLISECONDS = 150;

const viewer = useViewer();
const { shown, state, canMove } = viewer;
const box = useTemplateRef("box");

const source = computed(() => (typeof shown.scene?.source === "object" ? shown.scene.source : undefined));
const current = computed(() => (shown.isRunning || state.value?.status === "exited" ? null : state.value?.line));
const trail = computed(() => new Map(shown.scene?.trail?.lines.map((row) => [row.line, row])));
const stops = computed(() => new Set(shown.breakpoints.map((each) => each.file === source.value?.file && each.line)));
const texts = computed(() => source.value?.lines.map((text) => clipped(text)) ?? []);
const highlighted = shallowRef<{ text: string; lines: Piece[][] }>();
const whole = computed(() => texts.value.join("\n"));
const scrolled = ref(0);

const rows = computed(() => {
  const first = Math.max(Math.floor(scrolled.value / LINE_PIXELS) - MARGIN, 0);
  const pieces = highlighted.value?.text === whole.value ? highlighted.value.lines : [];
  return texts.value.slice(first, first + MOST_IN_VIEW + 2 * MARGIN).map((text, index) => ({
    line: first + index + 1,
    pieces: pieces[first + index] ?? [{ text, kind: "" }],
    after: trail.value.get(first + index + 1)?.after,
    // Of `total = 0` there is nothing more to say.
    values: Object.entries(trail.value.get(first + index + 1)?.values ?? {}).filter(
      ([name, value]) => text.trim() !== `${name} = ${value}`,
    ),
  }));
});

function clipped(text: string): string {
  return text.length > LONGEST_LINE ? `${text.slice(0, LONGEST_LINE)}… (${text.length} characters)` : text;
}

// A long file takes a while to highlight, so that waits until a scrub has come to rest in it.
watch(
  whole,
  (text, _before, onOutdated) => {
    const timer = setTimeout(async () => {
      const { highlight } = await import("../monaco");
      if (text === whole.value) {
        highlighted.value = { text, lines: await highlight(texts.value) };
      }
    }, REST_MILLISECONDS);
    onOutdated(() => clearTimeout(timer));
  },
  { immediate: true },
);

watch(
  [current, source, box],
  () => {
    const [view, top] = [box.value, ((current.value ?? 0) - 1) * LINE_PIXELS];
    if (view && top >= 0 && (top < view.scrollTop || top > view.scrollTop + view.clientHeight - 2 * LINE_PIXELS)) {
      view.scrollTop = top - view.clientHeight / 2;
    }
    scrolled.value = view?.scrollTop ?? 0;
  },
  { flush: "post" },
);

/** Tab stops only near the current line, because two stops on every line would be too many to pass. */
function tabIndex(line: number): number {
  return Math.abs(line - (current.value ?? 0)) <= 1 ? 0 : -1;
}
</script>

<template>
  <section class="column" aria-label="Source">
    <div class="bar tabs head">
      <span class="mono clip">{{ source?.file ?? state?.file }}</span>
      <span class="spacer" />
      <span v-if="shown.scene?.trail?.since != null" class="faint clip">Values of recent lines only</span>
      <span v-if="source?.ran" class="faint legend">ran in this recording</span>
    </div>
    <div v-if="state?.exception && !shown.isRunning" class="notice bad bar">
      <code class="spacer"
        >{{ state.exception.type }}{{ state.exception.message ? `: ${state.exception.message}` : "" }}</code
      >
      <button v-if="state.position != null" @click="viewer.explainException">Why?</button>
    </div>
    <p v-if="!source" class="empty faint">{{ shown.scene?.source ?? "The program is running." }}</p>
    <div v-else ref="box" class="scroll" tabindex="0" @scroll="scrolled = box?.scrollTop ?? 0">
      <div class="lines mono" :style="{ height: `${texts.length * LINE_PIXELS + 8}px` }">
        <div
          v-for="{ line, pieces, after, values } in rows"
          :key="line"
          class="line"
          :class="{ ran: source.ran?.has(line) }"
          :style="{ top: `${(line - 1) * LINE_PIXELS}px` }"
          :aria-current="line === current ? 'location' : undefined"
          :data-line="line"
        >
          <button
            class="stop"
            :aria-label="`Breakpoint on line ${line}`"
            :aria-pressed="stops.has(line)"
            :tabindex="tabIndex(line)"
            :disabled="shown.isClosed"
            @click="viewer.toggleBreakpoint(source.file, line)"
          />
          <button
            class="number"
            :title="source.ran?.has(line) ? 'Go to where it ran' : 'Why did it not run?'"
            :tabindex="tabIndex(line)"
            :disabled="!source.ran || !canMove"
            @click="viewer.visit(source.file, line)"
          >
            {{ line }}
          </button>
          <span class="text"
            ><span v-for="(piece, index) in pieces" :key="index" :class="piece.kind">{{ piece.text }}</span></span
          >
          <button
            v-for="[name, text] in values"
            :key="name"
            class="value"
            title="As it was just after this line last ran. Click for where it came from."
            :disabled="!canMove"
            @click="viewer.explainValue(name, after)"
          >
            {{ name }} = {{ text }}
          </button>
        </div>
      </div>
      <p v-if="source.missing" class="hint">… {{ source.missing }} more lines</p>
    </div>
  </section>
</template>

<style scoped>
.bar.head {
  min-height: 30px;
  padding-inline: 12px;
}
.legend {
  padding-left: 6px;
  border-left: 3px solid var(--good);
  font-size: 12px;
  line-height: 1;
  white-space: nowrap;
}
.lines {
  position: relative;
  margin-top: 4px;
}
.line {
  position: absolute;
  display: flex;
  align-items: center;
  min-width: 100%;
  height: 20px;
}
.line[aria-current] {
  background: var(--here);
}
.line button {
  flex: none;
  padding: 0;
  border: 0;
  border-radius: 0;
  background: none;
  outline-offset: -2px;
}
.stop {
  width: 20px;
  height: 20px;
}
.line .stop:enabled:hover {
  background: radial-gradient(circle, var(--line) 5px, transparent 5.5px);
}
.line button.stop[aria-pressed="true"]:is(:enabled, :disabled) {
  background: radial-gradient(circle, var(--bad) 5px, transparent 5.5px);
}
.line button.number {
  width: 44px;
  height: 20px;
  padding-right: 6px;
  border-right: 3px solid transparent;
  color: var(--faint);
  text-align: right;
}
.line.ran button.number {
  border-color: var(--good);
}
.text {
  margin: 0 14px 0 8px;
  white-space: pre;
  unicode-bidi: isolate;
}
.line button.value {
  max-width: 36ch;
  margin-right: 6px;
  padding: 0 5px;
  overflow: hidden;
  border-radius: 3px;
  background: var(--tint);
  color: var(--accent);
  text-overflow: ellipsis;
}
.text .keyword {
  color: var(--keyword);
}
.text .string {
  color: var(--good);
}
.text .number {
  color: var(--number);
}
.text .comment {
  color: var(--faint);
}
</style>
