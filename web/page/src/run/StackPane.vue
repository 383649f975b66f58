<script setup lang="ts">
import { useViewer } from "./viewer";

const viewer = useViewer();
const { shown, state } = viewer;

function chooseThread(event: Event): void {
  viewer.select({ thread: (event.target as HTMLSelectElement).value });
}
</script>

<template>
  <section aria-label="Stack">
    <div class="head">
      <h2>Stack</h2>
      <select
        v-if="(shown.scene?.threads.length ?? 0) > 1"
        aria-label="Thread"
        :value="state?.thread"
        @change="chooseThread"
      >
        <option v-for="({ thread }, index) in shown.scene?.threads" :key="index">{{ thread }}</option>
      </select>
      <span v-if="state?.task" class="faint clip">task {{ state.task }}</span>
    </div>
    <ol v-if="state?.call_stack?.length">
      <li v-for="row in state.call_stack" :key="row.frame">
        <button
          class="row frame mono"
          :class="{ faint: row.library }"
          :aria-current="row.frame === (state.frame ?? 0)"
          :disabled="shown.isRunning || state.status === 'exited'"
          @click="viewer.select({ ...shown.scene?.where, frame: row.frame })"
        >
          <span>{{ row.function }}{{ row.repeat ? ` (${row.repeat} frames)` : "" }}</span>
          <span class="faint clip" :title="row.file ?? undefined"
            >{{ row.file?.split("/").at(-1) }}:{{ row.line }}</span
          >
        </button>
      </li>
    </ol>
    <p v-else class="hint">No code is running here.</p>
  </section>
</template>

<style scoped>
.head {
  display: flex;
  align-items: baseline;
}
select {
  padding: 0 4px;
}
ol {
  /* Half a row shows that there are more. */
  max-height: 122px;
  overflow: auto;
  scrollbar-width: thin;
}
.frame {
  display: flex;
  justify-content: space-between;
  gap: 12px;
}
</style>
