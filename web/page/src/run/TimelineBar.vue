<script setup lang="ts">
import { computed, ref } from "vue";
import type { TimelineReply } from "../protocol";
import { byThread, colourOf, percent } from "./spans";
import { useViewer } from "./viewer";

const MOST_LANES = 4;
const PAGES = 20;

const { whole } = defineProps<{ whole: TimelineReply }>();
const viewer = useViewer();
const { state, canMove } = viewer;

/** Where the pointer holds the handle, which the program's position then follows. */
const held = ref<number>();
const position = computed(() => within(held.value ?? state.value?.position ?? whole.end));
const threads = computed(() => byThread(whole));
const lanes = computed(() => threads.value.slice(0, MOST_LANES));

function scrub(event: PointerEvent): void {
  const track = event.currentTarget as HTMLElement;
  if (event.type === "pointerdown" && canMove.value) {
    track.setPointerCapture(event.pointerId);
  }
  if (track.hasPointerCapture(event.pointerId)) {
    const { left, width } = track.getBoundingClientRect();
    go((held.value = within(((event.clientX - left) / width) * (whole.end + 1))));
  }
}

function within(wanted: number): number {
  return Math.min(Math.max(Math.floor(wanted), 0), whole.end);
}

function go(wanted: number): void {
  if (canMove.value) {
    viewer.goto(within(wanted));
  }
}
</script>

<template>
  <section class="timeline" aria-label="Timeline">
    <div class="names faint">
      <span class="clip">{{ threads.length > MOST_LANES ? `+${threads.length - MOST_LANES} threads` : "" }}</span>
      <span v-for="{ thread } in lanes" :key="thread" class="clip lane" :title="thread">{{ thread }}</span>
    </div>
    <div class="tracks" :class="{ alone: lanes.length === 1 }">
      <div v-memo="[whole, canMove]" class="marks">
        <button
          v-for="(mark, index) in whole.marks"
          :key="index"
          :class="mark.kind"
          :style="{ left: `${percent(whole, mark.position)}%` }"
          :title="`${mark.kind}: ${mark.text}`"
          :disabled="!canMove"
          tabindex="-1"
          @click="go(mark.position)"
        />
      </div>
      <div
        class="track"
        role="slider"
        tabindex="0"
        aria-label="Position in the run"
        aria-valuemin="0"
        :aria-valuemax="whole.end"
        :aria-valuenow="position"
        :aria-disabled="!canMove"
        @pointerdown="scrub"
        @pointermove="scrub"
        @lostpointercapture="held = undefined"
        @keydown.page-up.prevent="go(position - whole.end / PAGES)"
        @keydown.page-down.prevent="go(position + whole.end / PAGES + 1)"
      >
        <svg
          v-for="{ thread, spans, depth } in lanes"
          :key="thread"
          v-memo="[whole]"
          class="lane"
          :viewBox="`0 0 100 ${Math.max(depth, 3)}`"
          preserveAspectRatio="none"
          aria-hidden="true"
        >
          <rect
            v-for="(span, index) in spans"
            :key="index"
            :x="percent(whole, span.start)"
            :y="span.depth"
            :width="percent(whole, span.end + 1) - percent(whole, span.start)"
            height="1"
            :style="{ fill: colourOf(span) }"
          />
        </svg>
        <div class="handle" :style="{ left: `${percent(whole, position)}%` }" />
      </div>
    </div>
  </section>
</template>

<style scoped>
.timeline {
  display: flex;
  flex: none;
  gap: 8px;
  padding: 0 16px 8px 12px;
}
.names {
  display: flex;
  flex-direction: column;
  width: 76px;
  font-size: 11px;
}
.names :first-child,
.marks {
  position: relative;
  height: 14px;
}
.tracks {
  flex: 1;
}
.lane {
  display: block;
  width: 100%;
  height: 20px;
  margin-bottom: 1px;
}
.alone .lane {
  height: 34px;
}
svg {
  background: var(--panel);
}
.track {
  position: relative;
  cursor: ew-resize;
  touch-action: none;
  user-select: none;
}
.track[aria-disabled="true"] {
  cursor: default;
}
.handle {
  position: absolute;
  inset-block: -2px;
  width: 3px;
  margin-left: -1px;
  border-radius: 2px;
  background: var(--text);
}
.marks button,
.marks button:enabled:hover {
  position: absolute;
  top: 3px;
  width: 8px;
  height: 8px;
  margin-left: -4px;
  padding: 0;
  border: 0;
  border-radius: 50%;
  background: var(--accent);
}
.marks button.exception,
.marks button.exception:enabled:hover {
  z-index: 1;
  border-radius: 1px;
  background: var(--bad);
  rotate: 45deg;
}
</style>
