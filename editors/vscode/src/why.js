"use strict";

// "Why This Value?": a view of the chain from a variable back to its origin. A click on a step goes there.

const path = require("node:path");
const vscode = require("vscode");
const { TYPE, activeSession, ask } = require("./adapter");

class WhyView {
  #steps = [];
  #session;
  #changed = new vscode.EventEmitter();
  onDidChangeTreeData = this.#changed.event;
  #view = vscode.window.createTreeView(`${TYPE}.chain`, { treeDataProvider: this });
  #ending = vscode.debug.onDidTerminateDebugSession((session) => session === this.#session && this.#show([]));

  dispose() {
    this.#view.dispose();
    this.#ending.dispose();
  }

  /** It is given the row of the Variables view whose menu was opened. */
  async ask({ container, variable }) {
    this.#session = activeSession();
    const where = { variablesReference: container.variablesReference };
    let answer;
    try {
      answer = await ask(this.#session, "why", { expr: variable.evaluateName }, where);
    } catch (error) {
      if (/needs a recording/.test(error.message)) {
        await this.#offerToRecord();
        return;
      }
      // It takes the place of the last chain, which would otherwise pass for this variable's.
      answer = { reply: {}, text: `${variable.evaluateName}: ${error.message}` };
    }
    const { reply, folder, text } = answer;
    this.#view.message = reply.chain ? `${variable.evaluateName}, back to its origin. Click a step to go to that moment.` : text;
    await this.#show((reply.chain ?? []).map((step) => ({ ...step, path: path.resolve(folder, step.file) })), true);
    await vscode.commands.executeCommand(`${TYPE}.chain.focus`);
  }

  /** Takes the debugger back to the moment of the step. A step that did not run has only a place. */
  async goTo(step) {
    if (step.position !== undefined) {
      await ask(this.#session, "goto", { position: step.position });
    } else {
      const selection = new vscode.Range(step.line - 1, 0, step.line - 1, 0);
      await vscode.window.showTextDocument(vscode.Uri.file(step.path), { selection });
    }
  }

  getChildren(step) {
    return step ? [] : this.#steps;
  }

  getTreeItem(step) {
    const value = step.value === undefined ? step.expr : `${step.expr} = ${step.value}`;
    const operands = Object.entries(step.values ?? {}).map(([name, text]) => `${name} = ${text}`);
    const skipped = step.skipped && `${step.skipped} steps before this one are left out`;
    return {
      label: `${path.basename(step.file)}:${step.line}  ${step.source}`,
      description: step.expr && `→ ${value}`,
      tooltip: [step.source, step.expr && value, ...operands, step.when, step.note, skipped].filter(Boolean).join("\n"),
      iconPath: new vscode.ThemeIcon(step.end === "unknown" || step.chose ? "question" : step.end ? "target" : "arrow-down"),
      command: { command: `${TYPE}.goToStep`, title: "Go to This Step", arguments: [step] },
    };
  }

  async #show(steps, isVisible = false) {
    this.#steps = steps;
    this.#changed.fire();
    await vscode.commands.executeCommand("setContext", `${TYPE}.hasChain`, isVisible);
  }

  async #offerToRecord() {
    const { configuration, workspaceFolder } = this.#session;
    const choices = configuration.request === "launch" ? ["Run Again, Recording"] : [];
    if (await vscode.window.showInformationMessage("Where a value came from is known only in a recorded run.", ...choices)) {
      await vscode.debug.stopDebugging(this.#session);
      await vscode.debug.startDebugging(workspaceFolder, { ...configuration, record: true });
    }
  }
}

module.exports = { WhyView };
