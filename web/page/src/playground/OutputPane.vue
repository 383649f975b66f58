<script setup lang="ts">
import { computed, useTemplateRef, watch } from "vue";
import { hashOf } from "../address";
import type { Finished, Wrote } from "../protocol";

const { pieces, end } = defineProps<{ pieces: Wrote[]; end?: Finished; error?: string; isRunning: boolean }>();
const log = useTemplateRef("log");

const ending = computed(() => {
  if (end?.limit) {
    const { name, message, file, line } = end.limit;
    return `Ended by the sandbox's ${name} limit${file ? ` at ${file}:${line}` : ""}. ${message}`;
  }
  return end?.halted ? "Stopped." : end?.signal ? `Ended by ${end.signal}.` : `Exited with ${end?.exit_code}.`;
});

// It follows the output, unless the user has scrolled back.
watch(
  () => pieces.at(-1)?.text,
  () => {
    const box = log.value;
    if (box && box.scrollHeight - box.scrollTop - box.clientHeight < 40) {
      requestAnimationFrame(() => box.scrollTo(0, box.scrollHeight));
    }
  },
);
</script>

<template>
  <div class="column">
    <div ref="log" class="scroll" role="log" aria-label="Output" tabindex="0">
      <pre
        v-if="pieces.length"
      ><span v-for="(piece, index) in pieces" :key="index" :class="piece.stream">{{ piece.text }}</span></pre>
      <p v-else-if="end" class="hint">The program printed nothing.</p>
      <p v-else-if="!isRunning && !error" class="hint">
        Press Run, or Ctrl+Enter. The output appears here as it comes.
      </p>
    </div>
    <p v-if="isRunning" class="notice" role="status">Running…</p>
    <p v-else-if="error" class="notice bad" role="alert">{{ error }}</p>
    <template v-else-if="end">
      <p v-for="(warning, index) in end.warnings?.slice(0, 3)" :key="index" class="notice">{{ warning.message }}</p>
      <div class="notice bar" :class="{ bad: !end.halted && end.exit_code !== 0 }">
        <span class="spacer" role="status">{{ ending }}</span>
        <a v-if="end.recording" class="button primary" :href="hashOf({ run: end.recording })">See the run</a>
      </div>
    </template>
  </div>
</template>

<style scoped>
pre {
  padding: 8px 12px;
}
.button {
  white-space: nowrap;
}
</style>
