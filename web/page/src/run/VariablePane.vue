<script setup lang="ts">
import { ref, watch } from "vue";
import { ask, explain } from "../connection";
import VariableRows from "./VariableRows.vue";
import { BUDGET, useViewer } from "./viewer";

const viewer = useViewer();
const { shown, canMove, isLive } = viewer;
const expr = ref("");
const answer = ref<{ text: string; isError?: boolean }>();

watch(
  () => shown.scene?.state.stop,
  () => (answer.value = undefined),
);

async function evaluate(): Promise<void> {
  const where = shown.scene?.where ?? {};
  answer.value = await ask("eval", { ...where, expr: expr.value, budget: BUDGET }).then(
    ({ value }) => ({ text: value }),
    (error) => ({ text: explain(error), isError: true }),
  );
  if (isLive) {
    await viewer.select(where); // It may have changed a variable, or printed.
  }
}
</script>

<template>
  <section v-if="shown.scene" aria-label="Variables">
    <h2>Variables</h2>
    <p v-if="typeof shown.scene.variables === 'string'" class="hint">{{ shown.scene.variables }}</p>
    <VariableRows v-else-if="shown.scene.variables.children.length" :contents="shown.scene.variables" />
    <p v-else class="hint">None yet.</p>
    <form @submit.prevent="evaluate">
      <input
        v-model="expr"
        class="mono"
        aria-label="Expression"
        :placeholder="shown.hasControl ? 'An expression, then Enter' : 'Take over to evaluate'"
        :disabled="!canMove"
        spellcheck="false"
        required
      />
      <pre v-if="answer" :class="{ 'bad-text': answer.isError }" role="status">{{ answer.text }}</pre>
    </form>
  </section>
</template>

<style scoped>
form {
  padding: 6px 12px 10px;
}
input {
  width: 100%;
  padding-block: 2px;
}
</style>
