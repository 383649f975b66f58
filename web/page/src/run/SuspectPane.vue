<script setup lang="ts">
import type { Failure } from "../protocol";
import { useViewer } from "./viewer";

defineProps<{ failure: Failure }>();
const viewer = useViewer();
</script>

<template>
  <div class="scroll">
    <pre v-if="failure.message && !failure.exception" class="hint">{{ failure.message }}</pre>
    <ol aria-label="Suspects">
      <li v-for="(suspect, index) in failure.suspects" :key="index">
        <button class="row" @click="viewer.visit(suspect.file, suspect.line)">
          <span>
            {{ index + 1 }}. <strong>{{ suspect.function }}</strong>
            <span class="faint place">{{ suspect.file }}:{{ suspect.line }}</span>
          </span>
          <code v-if="suspect.source">{{ suspect.source }}</code>
          <span class="faint">{{ suspect.evidence }}</span>
        </button>
      </li>
    </ol>
    <p class="hint">
      {{
        failure.suspects?.length ? "A suspect is a guess. Click one, and check its values." : "There are no suspects."
      }}
    </p>
  </div>
</template>

<style scoped>
.row {
  display: flex;
  flex-direction: column;
  padding-block: 4px;
}
.place {
  margin-left: 8px;
}
</style>
