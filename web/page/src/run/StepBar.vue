<script setup lang="ts">
import { computed, onBeforeUnmount } from "vue";
import { type Move, useViewer } from "./viewer";

const MOVES: { cmd: Move; label: string; keys: string; isBackwards?: boolean }[] = [
  { cmd: "reverse_continue", label: "Run back", keys: "Shift+ArrowLeft", isBackwards: true },
  { cmd: "step_back", label: "← Back", keys: "ArrowLeft", isBackwards: true },
  { cmd: "step", label: "Step →", keys: "ArrowRight" },
  { cmd: "step_over", label: "Over", keys: "n" },
  { cmd: "step_out", label: "Out", keys: "o" },
  { cmd: "continue", label: "Continue", keys: "Shift+ArrowRight" },
];

const viewer = useViewer();
const { shown, state, canMove, isLive } = viewer;
const moves = computed(() => MOVES.filter(({ isBackwards }) => shown.whole || !isBackwards));

const standing = computed(() => {
  const { status, reason, position, exit_code: code, signal, past } = state.value ?? {};
  if (shown.isRunning || status === "exited") {
    return shown.isRunning ? "running" : `exited with ${signal ?? code}`;
  }
  const place = position != null && shown.whole && `@${position} of ${shown.whole.events.toLocaleString()}`;
  const why = past ? "in the past" : isLive ? `paused (${reason})` : reason !== "step" && reason;
  return [why, place].filter(Boolean).join(" · ");
});

function onKey(event: KeyboardEvent): void {
  const isTyping = (event.target as HTMLElement).matches("input, select, textarea");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !canMove.value) {
    return;
  }
  const move = moves.value.find(({ keys }) => keys === `${event.shiftKey ? "Shift+" : ""}${event.key}`);
  const end = shown.whole && { Home: 0, End: shown.whole.events - 1 }[event.key];
  if (move) {
    viewer.move(move.cmd);
  } else if (end !== undefined) {
    viewer.goto(end);
  } else {
    return;
  }
  event.preventDefault();
}

addEventListener("keydown", onKey);
onBeforeUnmount(() => removeEventListener("keydown", onKey));
</script>

<template>
  <div class="bar">
    <h1 class="clip" :title="shown.title">{{ isLive ? "Session " : "" }}{{ shown.title }}</h1>
    <span class="faint standing" role="status" aria-label="Position">{{ standing }}</span>
    <span class="spacer" />
    <template v-if="isLive && !shown.isClosed">
      <span v-if="!shown.hasControl" class="faint standing">Following</span>
      <button :class="{ primary: !shown.hasControl }" @click="shown.hasControl = !shown.hasControl">
        {{ shown.hasControl ? "Only follow" : "Take over" }}
      </button>
      <button :disabled="!shown.hasControl || !shown.isRunning" @click="viewer.pause">Pause</button>
    </template>
    <button
      v-for="{ cmd, label, keys } in moves"
      :key="cmd"
      :disabled="!canMove"
      :aria-keyshortcuts="keys"
      :title="`Key: ${keys.replace('Arrow', '')}`"
      @click="viewer.move(cmd)"
    >
      {{ label }}
    </button>
  </div>
</template>

<style scoped>
.standing {
  margin-inline: 6px;
  font-variant-numeric: tabular-nums;
  white-space: nowrap;
}
</style>
