"use strict";

// Finds the `lang` command, and asks a running adapter.

const fs = require("node:fs");
const path = require("node:path");
const vscode = require("vscode");

const TYPE = "langdebug";

/** The Python extension's choice, if that is installed. Without one, `lang` finds the project's. */
async function selectedInterpreter(folder) {
  const api = await vscode.extensions.getExtension("ms-python.python")?.activate();
  const chosen = api?.environments?.getActiveEnvironmentPath(folder?.uri);
  return chosen && (await api.environments.resolveEnvironment(chosen))?.executable.uri?.fsPath;
}

async function findLang(folder) {
  const root = folder?.uri.fsPath;
  const setting = vscode.workspace.getConfiguration(TYPE, folder?.uri).get("path");
  const onPath = (process.env.PATH ?? "").split(path.delimiter).filter(path.isAbsolute);
  let candidates;
  if (setting) {
    const named = setting.replace("${workspaceFolder}", () => root ?? "");
    candidates = (named.includes(path.sep) ? [root ?? ""] : onPath).map((each) => path.resolve(each, named));
  } else {
    const interpreter = await selectedInterpreter(folder);
    const folders = [
      ...(interpreter ? [path.dirname(interpreter)] : []),
      ...(root ? [".venv", "venv"].map((name) => path.join(root, name, "bin")) : []),
      ...onPath,
    ];
    // By its second name, because another program may be called `lang`.
    candidates = folders.map((each) => path.join(each, "langdebug"));
  }
  const found = candidates.find((each) => fs.existsSync(each));
  if (!found) {
    throw new Error(`${setting || "langdebug"} was not found. Install it, or set "langdebug.path" to its lang command.`);
  }
  return found;
}

function currentFolder() {
  const document = vscode.window.activeTextEditor?.document;
  return (document && vscode.workspace.getWorkspaceFolder(document.uri)) ?? vscode.workspace.workspaceFolders?.[0];
}

/** The debug session that is in front, if it is one of ours. */
function activeSession() {
  const session = vscode.debug.activeDebugSession;
  return session?.type === TYPE ? session : undefined;
}

/** Sends one of the protocol's commands. The answer has its `text`, its `reply`, and the `folder` of its paths. */
function ask(session, command, fields = {}, where = {}) {
  return session.customRequest(TYPE, { command, fields, ...where });
}

/** In a list, `$(name)` would be drawn as an icon. */
function plain(text) {
  return text.replaceAll("$(", "\\$(");
}

module.exports = { TYPE, activeSession, ask, currentFolder, findLang, plain, selectedInterpreter };
