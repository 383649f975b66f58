"use strict";

const vscode = require("vscode");
const { TYPE, findLang } = require("./adapter");
const { CURRENT_FILE, RECORDED_FILE, resolveDebugConfiguration } = require("./configuration");
const { provideInlineValues } = require("./inlineValues");
const { LanguageServer } = require("./languageServer");
const pickers = require("./pickers");
const retrying = require("./retrying");
const starting = require("./starting");
const { WhyView } = require("./why");

function activate(context) {
  const { debug, commands, languages } = vscode;
  const why = new WhyView();
  const server = new LanguageServer();
  const chain = { why: (item) => why.ask(item), goToStep: (step) => why.goTo(step) };
  const named = { ...pickers, ...retrying, ...starting, ...server.commands(), ...chain };
  server.restart();
  context.subscriptions.push(
    why,
    server,
    debug.registerDebugAdapterDescriptorFactory(TYPE, { createDebugAdapterDescriptor }),
    debug.registerDebugConfigurationProvider(TYPE, { resolveDebugConfiguration }),
    debug.registerDebugConfigurationProvider(
      TYPE,
      { provideDebugConfigurations: () => [CURRENT_FILE, RECORDED_FILE] },
      vscode.DebugConfigurationProviderTriggerKind.Dynamic,
    ),
    languages.registerInlineValuesProvider("python", { provideInlineValues }),
    ...Object.entries(named).map(([name, run]) => commands.registerCommand(`${TYPE}.${name}`, run)),
  );
}

async function createDebugAdapterDescriptor({ workspaceFolder }) {
  return new vscode.DebugAdapterExecutable(await findLang(workspaceFolder), ["dap"], { cwd: workspaceFolder?.uri.fsPath });
}

module.exports = { activate };
