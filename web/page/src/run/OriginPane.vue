<script setup lang="ts">
import { computed, ref } from "vue";
import type { Step } from "../protocol";
import TabStrip from "../TabStrip.vue";
import { useViewer } from "./viewer";

const viewer = useViewer();
const { shown, state, canMove } = viewer;
const chosen = ref<"Origin" | "History">("Origin");
const pane = computed(() => (shown.origin?.history ? chosen.value : "Origin"));

function factsOf({ expr, value, values }: Step): [string, string][] {
  return Object.entries({ ...(expr && value != null ? { [expr]: value } : {}), ...values });
}
</script>

<template>
  <section class="column" aria-label="Origin">
    <div class="bar tabs">
      <TabStrip
        class="strip"
        :model-value="pane"
        :names="shown.origin?.history ? ['Origin', 'History'] : ['Origin']"
        label="About the value"
        @update:model-value="chosen = $event"
      />
      <code class="clip" :title="shown.origin?.title">{{ shown.origin?.title }}</code>
    </div>
    <p v-if="!shown.origin" class="hint">
      <template v-if="shown.whole">
        Click any value to see where it came from. Click a line's number to go to where it ran, or to learn why it did
        not.
      </template>
      <template v-else>Where a value came from is known only in a session that records.</template>
    </p>
    <div v-else class="scroll" aria-live="polite">
      <p v-if="shown.origin.note" class="hint">{{ shown.origin.note }}</p>
      <ol v-if="pane === 'Origin'" class="chain">
        <li v-for="(step, index) in shown.origin.chain" :key="index">
          <p v-if="step.skipped" class="hint">… {{ step.skipped }} steps left out</p>
          <button
            class="row"
            :aria-current="step.position != null && step.position === state?.position"
            :disabled="step.position == null || !canMove"
            @click="viewer.goto(step.position ?? 0)"
          >
            <span class="place faint">{{ step.file.split("/").at(-1) }}:{{ step.line }} in {{ step.function }}</span>
            <code>{{ step.source }}</code>
            <span class="facts">
              <code v-for="[name, text] in factsOf(step)" :key="name" class="clip" :title="text"
                >{{ name }} → {{ text }}</code
              >
            </span>
            <span v-if="step.when || step.note" class="faint">{{
              [step.when, step.note].filter(Boolean).join("; ")
            }}</span>
          </button>
        </li>
      </ol>
      <ol v-else aria-label="Changes">
        <li v-for="(change, index) in shown.origin.history?.changes" :key="index">
          <p v-if="change.skipped" class="hint">… {{ change.skipped }} changes left out</p>
          <button
            class="row change"
            :aria-current="change.position === state?.position"
            :disabled="!canMove"
            @click="viewer.goto(change.position)"
          >
            <code>{{ change.item ? `${change.item} = ${change.item_value}` : (change.value ?? "unbound") }}</code>
            <span class="faint">
              {{ change.line ? `${change.file?.split("/").at(-1)}:${change.line}` : "line not known" }}
              {{ change.uncertain ? `(${change.uncertain})` : "" }}
            </span>
          </button>
        </li>
        <li class="hint">{{ shown.origin.history?.total }} changes in all</li>
      </ol>
    </div>
  </section>
</template>

<style scoped>
.strip {
  flex: none;
}
.chain {
  padding-block: 4px;
}
.chain .row {
  position: relative;
  display: flex;
  flex-direction: column;
  padding: 3px 12px 5px 30px;
}
/* A dot for each step, and a line from it to the next. */
.chain .row::before,
.chain li:not(:last-child) .row::after {
  content: "";
  position: absolute;
}
.chain .row::before {
  top: 8px;
  left: 12px;
  width: 8px;
  height: 8px;
  border-radius: 50%;
  background: var(--accent);
}
.chain li:not(:last-child) .row::after {
  top: 19px;
  bottom: -5px;
  left: 15px;
  border-left: 2px solid var(--line);
}
.place {
  font-size: 12px;
}
.facts {
  display: flex;
  flex-wrap: wrap;
  gap: 2px 4px;
  max-width: 100%;
}
.facts code {
  padding: 0 5px;
  border-radius: 3px;
  background: var(--tint);
  color: var(--accent);
}
.change {
  display: flex;
  justify-content: space-between;
  gap: 12px;
}
.change .faint {
  flex: none;
  max-width: 50%;
}
</style>
