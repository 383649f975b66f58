"use strict";

// Starts `lang lsp`, and the commands that choose the run that it shows.

const vscode = require("vscode");
const { CloseAction, ErrorAction, LanguageClient, RevealOutputChannelOn, State } = require("vscode-languageclient/node");
const { TYPE, findLang, selectedInterpreter } = require("./adapter");
const { openTrace, pickTrace } = require("./starting");

const MOST_RESTARTS = 3;

class LanguageServer {
  #client;
  #starting;
  #output = vscode.window.createOutputChannel("langdebug", { log: true });
  #listening = vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration(TYPE) && this.restart());

  /** A failure is only logged, because the debugger works without the server. */
  restart() {
    this.#starting = Promise.allSettled([this.#starting]).then(() => this.#start());
    this.#starting.catch((error) => this.#output.error(error.message));
  }

  async dispose() {
    this.#listening.dispose();
    await this.#stop();
  }

  commands() {
    return {
      showTrace: async (given) => {
        const file = given ?? (await pickTrace());
        await (file && this.#execute("showRun", file.fsPath));
      },
      showLatestRun: () => this.#execute("showRun"),
      keepRuns: async () => {
        await this.#execute("setKeeping", true);
        vscode.window.showInformationMessage("The next `lang test` or `lang snapshot` in this folder will be shown here.");
      },
      forgetRuns: () => this.#execute("setKeeping", false),
    };
  }

  async #execute(name, ...words) {
    await this.#starting;
    if (!this.#client) {
      throw new Error('The language server needs an open folder, and "langdebug.languageServer" not to be "off".');
    }
    await this.#client.sendRequest("workspace/executeCommand", { command: `${TYPE}.${name}`, arguments: words });
  }

  async #stop() {
    const client = this.#client;
    this.#client = undefined;
    await (client?.state === State.Running && client.dispose());
  }

  async #start() {
    await this.#stop();
    const folder = vscode.workspace.workspaceFolders?.[0];
    const features = vscode.workspace.getConfiguration(TYPE).get("languageServer");
    if (!folder || features === "off") {
      return;
    }
    const command = await findLang(folder);
    let ends = 0;
    let hasStarted = false;
    const client = new QuietClient(TYPE, { command, args: ["lsp"], options: { cwd: folder.uri.fsPath } }, {
      documentSelector: [{ scheme: "file", language: "python" }],
      initializationOptions: { features, python: await selectedInterpreter(folder) },
      outputChannel: this.#output,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => ({ action: hasStarted && ++ends <= MOST_RESTARTS ? CloseAction.Restart : CloseAction.DoNotRestart, handled: true }),
      },
      middleware: {
        // Here a call opens in the debugger, and not in the browser.
        executeCommand: (name, words, next) =>
          name === `${TYPE}.openCall` ? openTrace(vscode.Uri.file(words[0]), words[1]) : next(name, words),
      },
    });
    try {
      await client.start();
    } catch {
      throw new Error(`${command} lsp did not start. It needs langdebug's "code" extra. The langdebug output has more.`);
    }
    [this.#client, hasStarted] = [client, true];
  }
}

/** The library would open a window for a server that cannot start, each time that a Python file is first opened. */
class QuietClient extends LanguageClient {
  error(message, data) {
    super.error(message, data, false);
  }
}

module.exports = { LanguageServer };
