"use strict";

// Gives a launch configuration the defaults that debugpy's extension would.

const vscode = require("vscode");
const { TYPE, selectedInterpreter } = require("./adapter");

const CURRENT_FILE = { type: TYPE, request: "launch", name: "Current file", program: "${file}" };
const RECORDED_FILE = { ...CURRENT_FILE, name: "Record the current file", record: true };

async function resolveDebugConfiguration(folder, given) {
  // F5 with no launch.json gives an empty configuration.
  const configuration = given.request ? { ...given } : { ...given, ...CURRENT_FILE };
  if (configuration.request === "launch" && typeof configuration.trace !== "string") {
    const setting = (section, name) => vscode.workspace.getConfiguration(section, folder?.uri).get(name);
    configuration.cwd ??= folder?.uri.fsPath;
    configuration.envFile ??= folder && (setting("python", "envFile") || "${workspaceFolder}/.env");
    configuration.justMyCode ??= setting("debugpy", "debugJustMyCode");
    configuration.python ??= configuration.pythonPath ?? (await selectedInterpreter(folder));
    configuration.joinSearchPaths ??= true;
    configuration.console ||= "integratedTerminal";
    if (configuration.console === "integratedTerminal") {
      configuration.internalConsoleOptions ??= "neverOpen"; // It would cover the terminal.
    }
    if (configuration.autoStartBrowser) {
      configuration.serverReadyAction ??= { pattern: "(https?://[^\\s/]+:\\d+)", uriFormat: "%s", action: "openExternally" };
    }
  }
  return configuration;
}

module.exports = { CURRENT_FILE, RECORDED_FILE, resolveDebugConfiguration };
