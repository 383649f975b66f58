<script setup lang="ts">
import { computed, ref, shallowRef } from "vue";
import { explain } from "../connection";
import type { CallSpan, TimelineReply } from "../protocol";
import { byThread, colourOf, percent } from "./spans";
import { useViewer } from "./viewer";

const ROW_PIXELS = 19;
const ZOOM = 5;
const SHORTEST_RANGE = 20;
// A narrower span, in percent, has no room for its name, and is left to the pointer.
const NAMED_WIDTH = 2.5;

const { whole } = defineProps<{ whole: TimelineReply }>();
const viewer = useViewer();
const { state, canMove } = viewer;

const zoomed = shallowRef<TimelineReply>();
const error = ref("");
const range = computed(() => zoomed.value ?? whole);
const length = computed(() => range.value.end - range.value.start);
const threads = computed(() => byThread(range.value));
const here = computed(() => percent(range.value, state.value?.position ?? -1));

async function zoom(middle: number, wanted: number): Promise<void> {
  const size = Math.max(Math.round(wanted), SHORTEST_RANGE);
  const start = Math.max(Math.min(Math.round(middle - size / 2), whole.end - size), 0);
  error.value = "";
  try {
    zoomed.value = size >= whole.end ? undefined : await viewer.timeline(start, start + size);
  } catch (refusal) {
    error.value = explain(refusal);
  }
}

function widthOf(span: CallSpan): number {
  return percent(range.value, span.end + 1) - percent(range.value, span.start);
}

function nameOf({ function: own, file, calls = 1 }: CallSpan): string {
  const name = own === "<module>" && file ? file : own;
  return name === null ? `${calls} short calls` : calls !== null && calls > 1 ? `${name} ×${calls}` : name;
}

function describe(span: CallSpan): string {
  const seconds = span.seconds != null && `${(1000 * span.seconds).toFixed(2)} ms, with the recorder`;
  return [nameOf(span), span.function !== "<module>" && span.file, span.raised && "raised", seconds]
    .filter(Boolean)
    .join(" · ");
}
</script>

<template>
  <div class="bar tools faint">
    <span class="clip" :class="{ 'bad-text': error }">
      {{ error || `@${range.start} to @${range.end}. Width is events, not time.` }}
      {{ range.sampled ? "From samples: zoom in for every call." : "" }}
      {{ range.cut?.spans ? `The ${range.cut.spans} deepest are left out.` : "" }}
    </span>
    <span class="spacer" />
    <button class="quiet" :disabled="length <= SHORTEST_RANGE" @click="zoom(state?.position ?? 0, length / ZOOM)">
      Zoom in
    </button>
    <button class="quiet" :disabled="!zoomed" @click="zoom(range.start + length / 2, length * ZOOM)">Zoom out</button>
  </div>
  <div class="scroll">
    <div class="chart" role="group" aria-label="Flame chart">
      <div v-for="{ thread, spans, depth } in threads" :key="thread" v-memo="[range, canMove]">
        <div v-if="threads.length > 1" class="faint">{{ thread }}</div>
        <div class="calls" :style="{ height: `${depth * ROW_PIXELS}px` }">
          <button
            v-for="(span, index) in spans"
            :key="index"
            :style="{
              left: `${percent(range, span.start)}%`,
              width: `${widthOf(span)}%`,
              top: `${span.depth * ROW_PIXELS}px`,
              background: colourOf(span),
            }"
            :title="describe(span)"
            :tabindex="widthOf(span) < NAMED_WIDTH ? -1 : 0"
            :disabled="!canMove"
            @click="viewer.goto(span.position)"
            @dblclick="zoom((span.start + span.end) / 2, 1.1 * (span.end - span.start))"
          >
            {{ widthOf(span) < NAMED_WIDTH ? "" : nameOf(span) }}
          </button>
        </div>
      </div>
      <div v-if="here >= 0 && here <= 100" class="here" :style="{ left: `${here}%` }" />
    </div>
  </div>
</template>

<style scoped>
.tools {
  padding-block: 0;
  font-size: 12px;
}
.chart {
  position: relative;
  margin: 2px 12px 8px;
}
.calls {
  position: relative;
}
.calls button {
  position: absolute;
  min-width: 1px;
  height: 18px;
  padding: 0;
  overflow: hidden;
  border: 0;
  border-radius: 2px;
  box-shadow: inset -0.5px 0 var(--page);
  font: 11px var(--mono);
  text-align: left;
  text-indent: 4px;
}
.here {
  position: absolute;
  inset-block: 0;
  border-left: 1px solid var(--text);
  pointer-events: none;
}
</style>
