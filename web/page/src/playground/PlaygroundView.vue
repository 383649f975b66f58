<script setup lang="ts">
import { computed, nextTick, ref, shallowRef, useTemplateRef, watch } from "vue";
import { address, hashOf, replaceAddress } from "../address";
import { ask, explain, status } from "../connection";
import type { About, Diagnostic, Finished, Wrote } from "../protocol";
import TabStrip from "../TabStrip.vue";
import CodeEditor from "./CodeEditor.vue";
import { bytesOf, draft, isUnsaved, replaceProgram, restoreProgram } from "./draft";
import FileTabs from "./FileTabs.vue";
import OutputPane from "./OutputPane.vue";
import ReplPane from "./ReplPane.vue";
import { LONGEST_LINK, pack, unpack } from "./sharing";

const CHECK_AFTER_MILLISECONDS = 400;

const { about } = defineProps<{ about: About }>();
const editor = useTemplateRef("editor");

const chosenName = ref("");
const file = computed(() => draft.files.find(({ name }) => name === chosenName.value) ?? draft.files[0]!);
const pane = ref<"Output" | "Input" | "REPL">("Output");
const notice = ref<{ text: string; isBad?: boolean }>();
const records = ref(true);
const run = ref<{ pieces: Wrote[]; isRunning: boolean; end?: Finished; error?: string }>({
  pieces: [],
  isRunning: false,
});
const problems = shallowRef<Diagnostic[]>([]);
const whyUnchecked = ref("");

const excess = computed(() => {
  const [size, most] = [bytesOf(draft), about.limits.program_bytes];
  return size > most && `The program is ${size.toLocaleString()} bytes. The playground takes ${most.toLocaleString()}.`;
});

async function start(): Promise<void> {
  if (run.value.isRunning) {
    return;
  }
  pane.value = "Output";
  run.value = { pieces: [], isRunning: !excess.value, error: excess.value || undefined };
  const shown = run.value;
  if (shown.isRunning) {
    notice.value = undefined;
    const fields = { files: draft.files, stdin: draft.stdin, record: records.value };
    try {
      shown.end = await ask("run", fields, (piece) => shown.pieces.push(piece));
    } catch (error) {
      shown.error = explain(error);
    }
    shown.isRunning = false;
  }
}

function chooseExample(event: Event): void {
  const list = event.target as HTMLSelectElement;
  const example = about.examples.find(({ name }) => name === list.value);
  if (example) {
    replaceProgram({ files: [{ name: example.name, text: example.text }], stdin: "" });
    run.value = { pieces: [], isRunning: false };
    notice.value = undefined;
  }
  list.value = "";
}

// The hash that Share has made, which is not to be opened as somebody else's program.
let ownLink = "";

async function share(): Promise<void> {
  const packed = await pack(draft);
  if (excess.value || packed.length > LONGEST_LINK) {
    const lengths = `${packed.length.toLocaleString()} characters, and a link may have ${LONGEST_LINK.toLocaleString()}`;
    notice.value = { text: excess.value || `The program is too large to share: it takes ${lengths}.`, isBad: true };
    return;
  }
  ownLink = packed;
  replaceAddress(hashOf({ share: packed }));
  const copying = navigator.clipboard.writeText(location.href);
  const where = await copying.then(() => "is copied").catch(() => "is in the address bar");
  notice.value = { text: `The link ${where}. It holds the whole program, and opens in anybody's own lang web.` };
}

watch(
  () => address.value.get("share"),
  async (packed) => {
    if (packed !== null && packed !== ownLink) {
      const program = await unpack(packed, about.limits);
      if (typeof program === "string") {
        notice.value = { text: program, isBad: true };
      } else {
        replaceProgram(program);
        notice.value = { text: "This program came from a link. It runs only when you press Run." };
      }
      replaceAddress("#play");
    }
  },
  { immediate: true },
);

// A link that no longer matches the program would bring the old text back at a reload.
watch(draft, () => address.value.has("share") && replaceAddress("#play"));

watch(
  [() => draft.files, status],
  (_now, _before, onOutdated) => {
    let isOutdated = false;
    const timer = setTimeout(async () => {
      const checked = excess.value || (await ask("check", { files: draft.files }).catch(explain));
      if (!isOutdated) {
        whyUnchecked.value = typeof checked === "string" ? checked : "";
        problems.value = typeof checked === "string" ? [] : checked.diagnostics;
      }
    }, CHECK_AFTER_MILLISECONDS);
    onOutdated(() => {
      isOutdated = true;
      clearTimeout(timer);
    });
  },
  { deep: true, immediate: true },
);

async function showProblem(problem: Diagnostic): Promise<void> {
  chosenName.value = problem.file;
  await nextTick();
  editor.value?.reveal(problem.line);
}
</script>

<template>
  <main class="column" @keydown.ctrl.enter="start">
    <div class="bar">
      <button v-if="run.isRunning" @click="ask('halt').catch(() => undefined)">Stop</button>
      <button v-else class="primary" title="Ctrl+Enter" @click="start">Run</button>
      <span class="faint clip mono">{{ draft.files[0]?.name }}</span>
      <label class="record" title="A recorded run can be stepped through afterwards, and is about ten times slower.">
        <input v-model="records" type="checkbox" /> Record
      </label>
      <span class="spacer" />
      <select aria-label="Examples" :disabled="run.isRunning" @change="chooseExample">
        <option value="">Examples…</option>
        <option v-for="{ name, summary } in about.examples" :key="name" :value="name">{{ name }}: {{ summary }}</option>
      </select>
      <button @click="share">Share</button>
    </div>
    <p v-if="notice" class="notice" :class="{ bad: notice.isBad }" role="alert">{{ notice.text }}</p>
    <p v-if="isUnsaved" class="notice bad" role="alert">
      The browser cannot store the program. A reload would lose it.
    </p>
    <p v-if="draft.replaced" class="notice">
      Your own program was put aside.<button @click="restoreProgram">Bring it back</button>
      <button @click="draft.replaced = null">Discard it</button>
    </p>
    <div class="halves">
      <section class="column" aria-label="Program">
        <FileTabs :file="file" :most="about.limits.files" @choose="chosenName = $event" />
        <CodeEditor ref="editor" :file="file" :problems="problems" @run="start" />
        <p v-if="whyUnchecked" class="hint problems">Not checked. {{ whyUnchecked }}</p>
        <ul v-else-if="problems.length" class="problems" aria-label="Problems">
          <li v-for="(problem, index) in problems" :key="index">
            <button class="row" @click="showProblem(problem)">
              <span :class="problem.severity === 'error' ? 'bad-text' : 'faint'">{{ problem.severity }}</span>
              {{ problem.message }} <span class="faint">{{ problem.file }}:{{ problem.line }}</span>
            </button>
          </li>
        </ul>
      </section>
      <section class="column side" aria-label="Results">
        <div class="bar tabs"><TabStrip v-model="pane" :names="['Output', 'Input', 'REPL']" label="Panes" /></div>
        <OutputPane v-show="pane === 'Output'" v-bind="run" />
        <textarea
          v-show="pane === 'Input'"
          v-model="draft.stdin"
          class="mono input"
          aria-label="Standard input"
          placeholder="What the program reads with input() or from sys.stdin."
          spellcheck="false"
          @input="draft.isEdited = true"
        />
        <ReplPane v-show="pane === 'REPL'" />
      </section>
    </div>
    <footer class="bar faint">
      <span v-if="about.problem" class="bad-text">{{ about.problem.message }}</span>
      <span v-else-if="about.sandbox?.level === 'kernel'">Sandbox: <strong>kernel</strong></span>
      <span v-else class="bad-text">
        Sandbox: <strong>audit</strong>, which is no security boundary. {{ about.sandbox?.why }}
      </span>
      <span>
        · {{ about.limits.seconds }} s · {{ about.limits.memory_mb }} MB · no network · writes only in its own folder
      </span>
      <span class="spacer" />
      <span>Python {{ about.python }}</span>
    </footer>
  </main>
</template>

<style scoped>
.halves {
  display: flex;
  flex: 1;
  min-height: 0;
  border-block: 1px solid var(--line);
}
.side {
  flex: 0 0 42%;
  border-left: 1px solid var(--line);
}
.record {
  display: flex;
  align-items: center;
  margin-left: 12px;
}
select {
  width: 130px;
}
.problems {
  max-height: 110px;
  padding-block: 4px;
  overflow: auto;
  border-top: 1px solid var(--line);
}
.input {
  flex: 1;
  margin: 10px;
  resize: none;
}
footer {
  padding-block: 4px;
  font-size: 12px;
}
</style>
