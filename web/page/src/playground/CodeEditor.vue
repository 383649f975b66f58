<script setup lang="ts">
import "monaco-editor/features/register.all.js";
import { onBeforeUnmount, onMounted, useTemplateRef, watch } from "vue";
import { ask } from "../connection";
import { editor, KeyCode, KeyMod, languages, MarkerSeverity, Range } from "../monaco";
import type { Diagnostic, SourceFile } from "../protocol";
import { isDark } from "../theme";
import { draft } from "./draft";

const { file, problems } = defineProps<{ file: SourceFile; problems: Diagnostic[] }>();
const emit = defineEmits<{ run: [] }>();
defineExpose({ reveal });

const { CompletionItemKind: Kind } = languages;
const KINDS: Record<string, languages.CompletionItemKind> = {
  function: Kind.Function,
  class: Kind.Class,
  module: Kind.Module,
  keyword: Kind.Keyword,
  property: Kind.Property,
};

const host = useTemplateRef("host");
// Each file has a model of its own, and so its own undo history.
const models = new Map<SourceFile, editor.ITextModel>();
let view: editor.IStandaloneCodeEditor | undefined;

for (const [name, base, background] of [
  ["light", "vs", "#ffffff"],
  ["dark", "vs-dark", "#16181d"],
] as const) {
  editor.defineTheme(name, { base, inherit: true, rules: [], colors: { "editor.background": background } });
}

const completion = languages.registerCompletionItemProvider("python", {
  triggerCharacters: ["."],
  async provideCompletionItems(model, position) {
    const { lineNumber: line, column } = position;
    const before = model.getLineContent(line).slice(0, column - 1);
    const files = [file, ...draft.files.filter((each) => each !== file)];
    // The check of the program reports a missing tool or a lost connection.
    const found = await ask("suggest", { files, line, column: [...before].length + 1 }).catch(() => undefined);
    const range = new Range(line, model.getWordUntilPosition(position).startColumn, line, column);
    return {
      suggestions: (found?.suggestions ?? []).map(({ name, kind, signature }) => ({
        label: name,
        insertText: name,
        kind: KINDS[kind] ?? Kind.Variable,
        detail: signature ?? undefined,
        range,
      })),
    };
  },
});

onMounted(() => {
  view = editor.create(host.value!, {
    model: null,
    automaticLayout: true,
    minimap: { enabled: false },
    scrollBeyondLastLine: false,
    fixedOverflowWidgets: true,
    links: false,
    fontSize: 13,
    padding: { top: 8 },
    ariaLabel: "The program. Control+M lets Tab leave the editor.",
  });
  view.addCommand(KeyMod.CtrlCmd | KeyCode.Enter, () => emit("run"));
  watch(isDark, (dark) => editor.setTheme(dark ? "dark" : "light"), { immediate: true });
  watch(() => [file, file.name], showFile, { immediate: true });
  watch(() => [file, problems], showProblems, { immediate: true });
});

onBeforeUnmount(() => [view, completion, ...models.values()].forEach((each) => each?.dispose()));

function showFile(): void {
  const shown = file;
  const model = models.get(shown) ?? editor.createModel(shown.text);
  if (!models.has(shown)) {
    models.set(shown, model);
    model.onDidChangeContent(() => {
      shown.text = model.getValue();
      draft.isEdited = true;
    });
  }
  editor.setModelLanguage(model, shown.name.endsWith(".py") ? "python" : "plaintext");
  view?.setModel(model);
  for (const [each, old] of models) {
    if (!draft.files.includes(each)) {
      old.dispose();
      models.delete(each);
    }
  }
}

/** The server counts characters, and Monaco counts UTF-16 units. */
function columnOf(model: editor.ITextModel, line: number, characters: number): number {
  const text = model.getLineContent(Math.min(line, model.getLineCount()));
  return [...text].slice(0, characters - 1).join("").length + 1;
}

function showProblems(): void {
  for (const [each, model] of models) {
    const markers = problems
      .filter((problem) => problem.file === each.name)
      .map(({ line, column, end_line, end_column, message, code, severity }) => ({
        startLineNumber: line,
        startColumn: columnOf(model, line, column),
        endLineNumber: end_line,
        endColumn: columnOf(model, end_line, end_column),
        severity: severity === "error" ? MarkerSeverity.Error : MarkerSeverity.Warning,
        message,
        code,
      }));
    editor.setModelMarkers(model, "langdebug", markers);
  }
}

function reveal(line: number): void {
  view?.setPosition({ lineNumber: line, column: 1 });
  view?.revealLineInCenter(line);
  view?.focus();
}
</script>

<template>
  <div ref="host" class="editor" />
</template>

<style scoped>
.editor {
  flex: 1;
  min-height: 0;
  overflow: hidden;
}
</style>
