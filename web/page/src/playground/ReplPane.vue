<script setup lang="ts">
import { nextTick, ref, useTemplateRef } from "vue";
import { ask, explain } from "../connection";
import type { Evaluated } from "../protocol";
import { draft } from "./draft";

const MOST_ENTRIES = 200;

const entries = ref<{ code: string; answer?: Evaluated }[]>([]);
const code = ref("");
const field = useTemplateRef("field");
let recalled = 0;

/** As at Python's own prompt, a block ends with an empty line. */
async function enter(event: KeyboardEvent): Promise<void> {
  const isInBlock = /:\s*$|^@/m.test(code.value) && !/\n\s*$/.test(code.value);
  if (isInBlock || event.isComposing) {
    return;
  }
  event.preventDefault();
  if (code.value.trim()) {
    entries.value = [...entries.value.slice(1 - MOST_ENTRIES), { code: code.value.trimEnd() }];
    const entry = entries.value.at(-1)!;
    code.value = "";
    recalled = 0;
    const asked = ask("repl", { code: entry.code, files: draft.files });
    entry.answer = await asked.catch((error) => ({ output: [], error: explain(error) }));
    await nextTick();
    field.value?.scrollIntoView();
  }
}

function recall(by: number, event: KeyboardEvent): void {
  if (!code.value.includes("\n") || code.value === entries.value.at(-recalled)?.code) {
    event.preventDefault();
    recalled = Math.min(Math.max(recalled + by, 0), entries.value.length);
    code.value = (recalled && entries.value.at(-recalled)?.code) || "";
  }
}

function restart(): void {
  entries.value = [];
  ask("reset").catch(() => undefined); // Without a connection it has ended anyway.
}
</script>

<template>
  <div class="scroll repl">
    <p class="hint">
      A Python of its own, in the sandbox. It can import your files as they were when it started.
      <button class="quiet" @click="restart">Restart</button>
    </p>
    <div role="log" aria-label="REPL">
      <template v-for="({ code: typed, answer }, index) in entries" :key="index">
        <pre><span class="faint">&gt;&gt;&gt; </span>{{ typed.replaceAll("\n", "\n    ") }}</pre>
        <pre v-if="!answer" class="faint">running…</pre>
        <template v-else>
          <pre v-for="(piece, place) in answer.output" :key="place" :class="piece.stream">{{ piece.text }}</pre>
          <pre v-if="answer.value" class="value">{{ answer.value }}</pre>
          <pre v-if="answer.error" class="bad-text">{{ answer.error }}</pre>
          <pre v-if="answer.restarted" class="faint">The next entry starts a new Python, without these variables.</pre>
        </template>
      </template>
    </div>
    <label>
      <span class="faint mono" aria-hidden="true">&gt;&gt;&gt;</span>
      <textarea
        ref="field"
        v-model="code"
        class="mono"
        aria-label="Python to evaluate"
        spellcheck="false"
        :rows="code.split('\n').length"
        @keydown.enter.exact="enter"
        @keydown.up="recall(1, $event)"
        @keydown.down="recall(-1, $event)"
      />
    </label>
  </div>
</template>

<style scoped>
[role="log"],
label {
  padding: 0 12px;
}
label {
  display: flex;
  align-items: baseline;
  gap: 6px;
  padding-block: 4px 12px;
}
textarea {
  flex: 1;
  resize: none;
}
.value {
  color: var(--accent);
}
</style>
