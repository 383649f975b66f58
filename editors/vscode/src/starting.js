"use strict";

// The commands that start a debug session.

const path = require("node:path");
const vscode = require("vscode");
const { TYPE, currentFolder } = require("./adapter");
const { CURRENT_FILE, RECORDED_FILE } = require("./configuration");
const { pickSession } = require("./pickers");
const { testAround } = require("./pythonText");

function start(file, configuration) {
  return vscode.debug.startDebugging(file && vscode.workspace.getWorkspaceFolder(file), configuration);
}

function startFile(file, configuration) {
  return start(file, file ? { ...configuration, name: path.basename(file.fsPath), program: file.fsPath } : configuration);
}

function debugFile(file = vscode.window.activeTextEditor?.document.uri) {
  return startFile(file, CURRENT_FILE);
}

function recordFile(file = vscode.window.activeTextEditor?.document.uri) {
  return startFile(file, RECORDED_FILE);
}

async function debugTest() {
  const editor = vscode.window.activeTextEditor;
  const names = editor ? testAround(editor.document.getText(), editor.selection.active.line) : [];
  if (names.length === 0) {
    vscode.window.showInformationMessage("Put the cursor inside a test function or a test class.");
    return;
  }
  const test = [editor.document.uri.fsPath, ...names].join("::");
  await start(editor.document.uri, { type: TYPE, request: "launch", name: names.at(-1), module: "pytest", args: [test], record: true });
}

async function pickTrace() {
  const options = { title: "Open a trace", defaultUri: currentFolder()?.uri, filters: { Traces: ["jsonl", "gz"], All: ["*"] } };
  return (await vscode.window.showOpenDialog(options))?.[0];
}

/** The Explorer's menu passes a list of files in the place of the position. */
async function openTrace(given, position) {
  const file = given ?? (await pickTrace());
  if (file) {
    const configuration = { type: TYPE, request: "launch", name: path.basename(file.fsPath), trace: file.fsPath };
    configuration.position = Number.isInteger(position) ? position : undefined;
    await vscode.debug.startDebugging(vscode.workspace.getWorkspaceFolder(file) ?? currentFolder(), configuration);
  }
}

async function joinSession() {
  const session = await pickSession();
  if (session) {
    await vscode.debug.startDebugging(currentFolder(), { type: TYPE, request: "attach", name: `Session ${session}`, session });
  }
}

module.exports = { debugFile, debugTest, joinSession, openTrace, pickTrace, recordFile };
