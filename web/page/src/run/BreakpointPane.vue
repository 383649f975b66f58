<script setup lang="ts">
import { ref } from "vue";
import { useViewer } from "./viewer";

const viewer = useViewer();
const { shown } = viewer;
const at = ref("");

async function add(): Promise<void> {
  await viewer.addBreakpoint(at.value);
  at.value = shown.error ? at.value : "";
}
</script>

<template>
  <div class="scroll">
    <form class="bar" @submit.prevent="add">
      <input v-model.trim="at" class="mono spacer" aria-label="Place" placeholder="app.py:12, or a function" required />
      <button :disabled="shown.isClosed">Add breakpoint</button>
    </form>
    <ul aria-label="Breakpoints">
      <li v-for="row in shown.breakpoints" :key="row.id" class="bar">
        <code class="spacer clip">
          {{ row.expr ? `watch ${row.expr}` : row.file ? `${row.file}:${row.line}` : row.at }}
          {{ row.if ? `if ${row.if}` : "" }}
          <span class="faint">{{ row.verified ? "" : row.message }}</span>
        </code>
        <button class="quiet" :aria-label="`Delete breakpoint ${row.id}`" @click="viewer.deleteBreakpoint(row.id)">
          Delete
        </button>
      </li>
    </ul>
    <p v-if="!shown.breakpoints.length" class="hint">None. You can also click to the left of a line's number.</p>
  </div>
</template>

<style scoped>
li.bar {
  padding-block: 0;
}
</style>
