<script setup lang="ts">
import { reactive, ref, watch } from "vue";
import { ask, explain } from "../connection";
import type { Contents, Variable } from "../protocol";
import { PAGE } from "./scene";
import { BUDGET, useViewer } from "./viewer";

/** Without `expr`, the contents are the frame's. */
const { contents, expr } = defineProps<{ contents: Contents; expr?: string }>();
const viewer = useViewer();
const { shown, state } = viewer;

const rows = ref<Variable[]>([]);
/** By path: what an opened value holds, or why that is not known. It stays open from one stop to the next. */
const opened = reactive(new Map<string, Contents | string>());

watch(
  () => contents,
  () => {
    rows.value = contents.children;
    for (const path of opened.keys()) {
      if (rows.value.some((row) => row.expr === path && row.length)) {
        open(path);
      } else {
        opened.delete(path);
      }
    }
  },
  { immediate: true },
);

function inspect(path: string | undefined, start = 0): Promise<Contents> {
  return ask("inspect", { ...shown.scene?.where, expr: path, start, count: PAGE, budget: BUDGET });
}

async function open(path: string): Promise<void> {
  const owner = contents;
  opened.set(path, "Looking…");
  const found = await inspect(path).catch(explain);
  if (owner === contents && opened.has(path)) {
    opened.set(path, found);
  }
}

async function showMore(): Promise<void> {
  const owner = contents;
  try {
    const { children } = await inspect(expr, rows.value.length);
    rows.value = owner === contents ? [...rows.value, ...children] : rows.value;
  } catch (error) {
    shown.error = explain(error);
  }
}

function contentsOf(path: string): Contents | undefined {
  const found = opened.get(path);
  return typeof found === "object" ? found : undefined;
}
</script>

<template>
  <ul>
    <li v-for="row in rows" :key="row.expr">
      <div class="variable">
        <button
          class="toggle quiet"
          :class="{ hidden: !row.length }"
          :aria-label="`Contents of ${row.expr}`"
          :aria-expanded="opened.has(row.expr)"
          @click="opened.delete(row.expr) || open(row.expr)"
        />
        <button
          class="row mono clip"
          :class="{ changed: !expr && state?.changed?.includes(row.name) }"
          :title="`${row.value_type}: ${row.value}`"
          @click="viewer.explainValue(row.expr)"
        >
          <span class="name">{{ row.name }}</span> = {{ row.value }}
        </button>
      </div>
      <div v-if="opened.has(row.expr)" class="inside">
        <VariableRows v-if="contentsOf(row.expr)" :contents="contentsOf(row.expr)!" :expr="row.expr" />
        <p v-else class="hint">{{ opened.get(row.expr) }}</p>
      </div>
    </li>
    <li v-if="(contents.length ?? 0) - (contents.not_recorded ?? 0) > rows.length">
      <button class="row faint" @click="showMore">… {{ (contents.length ?? 0) - rows.length }} more</button>
    </li>
    <li v-else-if="contents.not_recorded" class="hint">… {{ contents.not_recorded }} more were not recorded</li>
  </ul>
</template>

<style scoped>
.variable {
  display: flex;
  padding-left: 6px;
}
.variable .row {
  padding: 1px 12px 1px 2px;
  white-space: nowrap;
}
.toggle {
  flex: none;
  width: 18px;
  padding: 0;
}
.toggle::before {
  content: "›";
  display: block;
}
.toggle[aria-expanded="true"]::before {
  rotate: 90deg;
}
.hidden {
  visibility: hidden;
}
.name {
  color: var(--keyword);
}
.changed .name {
  background: var(--here);
}
.inside {
  padding-left: 14px;
}
</style>
