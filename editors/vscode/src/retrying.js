"use strict";

// The commands that try a fix without starting again. Their answers go to the debug console, where text stays text.

const vscode = require("vscode");
const { activeSession, ask, plain } = require("./adapter");

const STATUS_MILLISECONDS = 5000;

async function tell(command) {
  const answer = await ask(activeSession(), command);
  vscode.debug.activeDebugConsole.appendLine(answer.text);
  vscode.window.setStatusBarMessage(plain(answer.text.split("\n")[0]), STATUS_MILLISECONDS);
  return answer.reply;
}

async function reload() {
  await vscode.workspace.saveAll();
  const reply = await tell("reload");
  if (reply.not_applied || reply.old_frames) {
    const what = reply.not_applied ? "Some edits need a restart." : "A call that is under way keeps its old code.";
    const choice = await vscode.window.showWarningMessage(what, "Show Details");
    if (choice) {
      await vscode.commands.executeCommand("workbench.panel.repl.view.focus");
    }
  }
}

async function checkpoint() {
  await tell("checkpoint");
}

async function rewind() {
  const session = activeSession();
  const { checkpoints } = (await ask(session, "checkpoints")).reply;
  const items = checkpoints.reverse().map(({ id, test, file, line, function: name }) => ({
    id,
    label: `Checkpoint ${id}`,
    description: plain(test ? `before ${test}` : `${file}:${line} in ${name}`),
  }));
  const chosen = items.length > 1 ? await vscode.window.showQuickPick(items, { title: "Rewind" }) : (items[0] ?? {});
  if (chosen) {
    await ask(session, "rewind", { checkpoint: chosen.id });
  }
}

module.exports = { checkpoint, reload, rewind };
