// The program in the editor. Every edit is stored at once, so that a reload loses none.

import { reactive, ref, watch } from "vue";
import type { SourceFile } from "../protocol";

export interface Program {
  files: SourceFile[];
  stdin: string;
}

interface Draft extends Program {
  isEdited: boolean;
  /** The user's own program, after an example or a shared one has taken its place. */
  replaced: Program | null;
}

const KEY = "langdebug.draft";
const FIRST = `def average(scores):
    return sum(scores) / len(scores)


teams = {"red": [7, 9, 8], "blue": [6, 10], "green": []}
for team, scores in teams.items():
    print(team, average(scores))
`;

export const draft = reactive<Draft>(stored());
export const isUnsaved = ref(false);

// Each tab keeps its own, so that two do not overwrite each other's. A new tab starts from the last that was edited.
watch(
  draft,
  () => {
    try {
      [sessionStorage, localStorage].forEach((storage) => storage.setItem(KEY, JSON.stringify(draft)));
      isUnsaved.value = false;
    } catch {
      isUnsaved.value = true;
    }
  },
  { flush: "sync" },
);

function stored(): Draft {
  const text = sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
  const first = { files: [{ name: "main.py", text: FIRST }], stdin: "", isEdited: false, replaced: null };
  return text ? JSON.parse(text) : first;
}

export function replaceProgram(program: Program): void {
  const replaced = draft.isEdited ? { files: draft.files, stdin: draft.stdin } : draft.replaced;
  Object.assign(draft, { replaced, ...program, isEdited: false });
}

/** If what is there now has been edited too, the two change places. */
export function restoreProgram(): void {
  const program = draft.replaced;
  if (program) {
    draft.replaced = null;
    replaceProgram(program);
    draft.isEdited = true;
  }
}

export function bytesOf({ files, stdin }: Program): number {
  return new Blob([stdin, ...files.map((file) => file.text)]).size;
}
