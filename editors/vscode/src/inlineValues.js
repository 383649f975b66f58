"use strict";

// Shows each local's value beside the source.

const vscode = require("vscode");
const { activeSession } = require("./adapter");

// A string or a comment is matched so that the names inside it are passed over. So is an attribute.
const TOKEN = /#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\.?[\p{L}_][\p{L}\p{N}_]*/gu;
const MOST_LINES = 200;

/** A value is that of now, so it stands only at the name's last mention before the stop, within the same function. */
async function provideInlineValues(document, _visible, { frameId, stoppedLocation }) {
  const session = activeSession();
  if (!session) {
    return [];
  }
  const { scopes } = await session.customRequest("scopes", { frameId });
  const { variables } = await session.customRequest("variables", { variablesReference: scopes[0].variablesReference });
  const unshown = new Map(variables.map(({ name, value }) => [name, value]));
  const found = [];
  const last = stoppedLocation.start.line;
  let depth = document.lineAt(last).firstNonWhitespaceCharacterIndex;
  for (let line = last; line >= Math.max(last - MOST_LINES, 0); line -= 1) {
    const { text, range, isEmptyOrWhitespace, firstNonWhitespaceCharacterIndex: indent } = document.lineAt(line);
    for (const [name] of text.matchAll(TOKEN)) {
      if (unshown.has(name)) {
        found.push(new vscode.InlineValueText(range, `${name} = ${unshown.get(name)}`));
        unshown.delete(name);
      }
    }
    if (!isEmptyOrWhitespace && indent < depth && !/^\s*[#)]/.test(text)) {
      depth = indent;
      if (/^\s*(async\s+)?def\s/.test(text)) {
        break;
      }
    }
  }
  return found;
}

module.exports = { provideInlineValues };
