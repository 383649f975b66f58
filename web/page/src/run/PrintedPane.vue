<script setup lang="ts">
import { ref, shallowRef, watchEffect } from "vue";
import { ask, explain } from "../connection";
import type { PrintedReply } from "../protocol";
import { useViewer } from "./viewer";

const ROWS = 300;
const BUDGET = 1 << 17;

const viewer = useViewer();
const { shown, state, isLive } = viewer;
const after = ref(0);
/** One page of a recording's output, or why there is none. */
const page = shallowRef<PrintedReply | string>("Reading…");

watchEffect(async () => {
  if (!isLive) {
    page.value = await ask("printed", { after: after.value, count: ROWS, budget: BUDGET }).catch(explain);
  }
});
</script>

<template>
  <div v-if="isLive" class="scroll live" role="log" aria-label="Output" tabindex="0">
    <pre
      v-if="shown.output.length"
    ><span v-for="(piece, index) in shown.output" :key="index" :class="piece.stream">{{ piece.text }}</span></pre>
    <p v-else class="hint">Nothing has been printed.</p>
    <p v-if="shown.isOutputCut" class="hint">Earlier output is left out.</p>
  </div>
  <p v-else-if="typeof page === 'string'" class="hint">{{ page }}</p>
  <div v-else :key="after" class="scroll" role="group" aria-label="Output">
    <div v-if="after || page.next != null" class="bar faint">
      <span class="spacer">There is more than fits here. This is from @{{ after }}.</span>
      <button :disabled="!after" @click="after = 0">First</button>
      <button @click="after = state?.position ?? 0">From here</button>
      <button :disabled="page.next == null" @click="after = page.next ?? 0">Next</button>
    </div>
    <button
      v-for="(row, index) in page.printed"
      :key="index"
      class="row"
      :class="[row.stream, { later: row.position > (state?.position ?? 0) }]"
      :aria-current="row.position === state?.position"
      :title="
        row.uncertain
          ? 'Go to where it was probably printed. Several threads were running.'
          : 'Go to where it was printed'
      "
      @click="viewer.goto(row.position)"
    >
      <pre>{{ row.text.replace(/\n$/, "") || " " }}</pre>
    </button>
    <p v-if="page.cut?.printed" class="hint">Some of this text is left out.</p>
    <p v-if="!page.printed.length" class="hint">Nothing was printed{{ after ? " from here on" : "" }}.</p>
  </div>
</template>

<style scoped>
/* Laid out from the bottom, it stays scrolled to the newest. */
.live {
  display: flex;
  flex-direction: column-reverse;
}
.live > :first-child {
  margin-bottom: auto !important;
  padding: 6px 12px;
}
.row {
  padding-block: 0;
}
.later {
  opacity: 0.6;
}
</style>
