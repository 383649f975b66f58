// Monaco's core and its grammar for Python, without the editor's features.

import { editor } from "monaco-editor/editor.js";
import EditorWorker from "monaco-editor/editor/editor.worker.js?worker";
import "monaco-editor/languages/definitions/python/register.js";

export * from "monaco-editor/editor.js";

self.MonacoEnvironment = { getWorker: () => new EditorWorker() };

export interface Piece {
  text: string;
  kind: string;
}

/** Each line in pieces, whose kind is such as `keyword` or `string`. */
export async function highlight(lines: string[]): Promise<Piece[][]> {
  await editor.colorize("", "python", {}); // This loads the grammar.
  return editor.tokenize(lines.join("\n"), "python").map((tokens, index) =>
    tokens.map(({ offset, type }, place) => ({
      text: lines[index]?.slice(offset, tokens[place + 1]?.offset) ?? "",
      kind: type.split(".")[0] ?? "",
    })),
  );
}
