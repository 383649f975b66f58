"use strict";

// Shows each local's value beside the source.

const vscode = require("vscode");
const { activeSession } = require("./adapter");
const { lastMentions } = require("./pythonText");

/** A value is that of now, so it stands only at the name's last mention before the stop, within the same function. */
async function provideInlineValues(document, _visible, { frameId, stoppedLocation }) {
  const session = activeSession();
  if (!session) {
    return [];
  }
  const { scopes } = await session.customRequest("scopes", { frameId });
  const { variables } = await session.customRequest("variables", { variablesReference: scopes[0].variablesReference });
  const mentions = lastMentions(document.getText(), stoppedLocation.start.line);
  return variables
    .filter(({ name }) => mentions.has(name))
    .map(({ name, value }) => new vscode.InlineValueText(document.lineAt(mentions.get(name)).range, `${name} = ${value}`));
}

module.exports = { provideInlineValues };
