"use strict";

// The commands behind `${command:pickSession}`, `${command:pickArgs}` and `${command:pickProcess}`.

const { execFile } = require("node:child_process");
const { promisify } = require("node:util");
const vscode = require("vscode");
const { currentFolder, findLang, plain } = require("./adapter");

async function pickSession() {
  const folder = currentFolder();
  const { stdout } = await promisify(execFile)(await findLang(folder), ["sessions", "--json"], { cwd: folder?.uri.fsPath });
  const { sessions } = JSON.parse(stdout);
  if (sessions.length === 0) {
    vscode.window.showInformationMessage("There is no session to join. An agent opens one with: lang start app.py");
    return undefined;
  }
  const items = sessions.map((row) => ({
    label: plain(row.session),
    description: plain(`${row.target}, ${row.status}${row.file ? ` at ${row.file}:${row.line}` : ""}`),
    detail: plain(row.cwd),
    session: row.session,
  }));
  return (await vscode.window.showQuickPick(items, { title: "Join a session", matchOnDescription: true }))?.session;
}

function pickArgs() {
  return vscode.window.showInputBox({ title: "The program's arguments", prompt: "Quote them as in a shell." });
}

async function pickProcess() {
  const { stdout } = await promisify(execFile)("ps", ["-x", "-ww", "-o", "pid=,args="], { maxBuffer: 1 << 26 });
  const items = [...stdout.matchAll(/^ *(\d+) (?:\S*\/)?(\S+)(.*)$/gm)]
    .map(([, pid, name, rest]) => ({ label: plain(name), description: pid, detail: plain(rest.trim()) }))
    .sort((a, b) => b.label.startsWith("python") - a.label.startsWith("python") || b.description - a.description);
  const options = { title: "Attach to a process", matchOnDescription: true, matchOnDetail: true };
  return (await vscode.window.showQuickPick(items, options))?.description;
}

module.exports = { pickArgs, pickProcess, pickSession };
