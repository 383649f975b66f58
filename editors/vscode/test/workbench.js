"use strict";

const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const path = require("node:path");
const readline = require("node:readline");
const fs = require("node:fs");
const { chromium } = require("playwright-core");

const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Light Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "editor.stickyScroll.enabled": false,
  "editor.minimap.enabled": false,
  "editor.fontFamily": "DejaVu Sans Mono",
  "terminal.integrated.gpuAcceleration": "off",
  "debug.openDebug": "openOnSessionStart",
};
const SERVER_FLAGS = ["--auth", "none", "--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"];
const BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** VS Code with only our extension, packaged and installed as a user would, and a page that shows `workspace`. */
class Workbench {
  async start(scratch, workspace, env) {
    const vsix = path.join(scratch, "langdebug.vsix");
    execFileSync("npm", ["run", "package", "--", "--out", vsix], { cwd: path.dirname(__dirname) });
    const data = path.join(scratch, "data");
    fs.mkdirSync(path.join(data, "User"), { recursive: true });
    fs.writeFileSync(path.join(data, "User", "settings.json"), JSON.stringify(SETTINGS));
    const own = ["--user-data-dir", data, "--config", path.join(scratch, "config.yaml")];
    const options = { env: { ...env, EXTENSIONS_GALLERY: "{}", XDG_DATA_HOME: scratch } };
    execFileSync("code-server", [...own, "--install-extension", vsix], options);
    const flags = [...own, ...SERVER_FLAGS, "--bind-addr", "127.0.0.1:0"];
    this.server = spawn("code-server", flags, { ...options, detached: true, stdio: ["ignore", "pipe", "inherit"] });
    const address = await this.#address();
    const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    this.browser = await chromium.launch({ executablePath, args: BROWSER_FLAGS });
    this.page = await this.browser.newPage({ viewport: { width: 1200, height: 700 } });
    this.page.setDefaultTimeout(Number(process.env.LANG_TEST_PATIENCE ?? 60) * 1000);
    await this.page.goto(`${address}?folder=${encodeURIComponent(workspace)}`);
  }

  async #address() {
    for await (const line of readline.createInterface({ input: this.server.stdout })) {
      const match = line.match(/HTTP server listening on (\S+)/);
      if (match) {
        setImmediate(() => this.server.stdout.resume());
        return match[1];
      }
    }
    throw new Error("code-server ended before it listened");
  }

  async close() {
    await this.browser?.close();
    if (this.server && this.server.exitCode === null) {
      process.kill(-this.server.pid);
      await once(this.server, "exit");
    }
  }

  /** Types into the quick input, and takes the row that has `row` in it. */
  async choose(text, row) {
    await this.page.locator(".quick-input-box input").fill(text);
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: row }).first().click();
  }

  async command(title) {
    await this.page.keyboard.press("F1");
    await this.choose(`>${title}`, title);
  }

  /** Opens a file, and puts the cursor on the line that has this text. */
  async goTo(file, text) {
    await this.page.keyboard.press("Control+P");
    await this.choose(file, file);
    await this.page.locator(".tab.active", { hasText: file }).waitFor();
    await this.line(text).click();
  }

  line(text) {
    return this.page.locator(".editor-instance .view-line", { hasText: text }).first();
  }

  /** F9 does nothing until the extensions are known, and ours is known once a Python file has its button. */
  async setBreakpoint(file, text) {
    await this.goTo(file, text);
    if (file.endsWith(".py")) {
      await this.runButton().waitFor();
    }
    await this.line(text).click();
    await this.page.keyboard.press("F9");
    await this.page.locator(".glyph-margin-widgets .codicon-debug-breakpoint").first().waitFor();
  }

  runButton() {
    return this.page.locator('.editor-actions [aria-label^="Debug This File"]').first();
  }

  /** Writes a launch.json with this one configuration, and starts it. */
  async launch(workspace, configuration) {
    const configurations = [{ type: "langdebug", request: "launch", ...configuration }];
    fs.mkdirSync(path.join(workspace, ".vscode"), { recursive: true });
    fs.writeFileSync(path.join(workspace, ".vscode", "launch.json"), JSON.stringify({ configurations }));
    await this.page.locator(".start-debug-action-item", { hasText: configuration.name }).waitFor();
    await this.command("Debug: Start Debugging");
  }

  /** A menu ignores the mouse for a moment after it opens, so the row is only pointed at, and chosen by key. */
  async fromMenu(owner, title) {
    await owner.click({ button: "right" });
    const row = this.page.locator(".monaco-menu .action-item", { hasText: title });
    await row.hover();
    await row.and(this.page.locator(".focused")).waitFor();
    await this.page.keyboard.press("Enter");
  }

  async printed(text) {
    await this.page.locator(".xterm-rows", { hasText: text }).waitFor();
  }

  async press(button) {
    await this.page.locator(`.debug-toolbar [aria-label^="${button}"]`).click();
  }

  /** Folds the debug view's panes of these titles, or opens those that are folded. */
  async fold(...titles) {
    for (const title of titles) {
      await this.page.locator(".pane-header", { hasText: title }).click({ position: { x: 60, y: 10 } });
    }
  }

  async stoppedFor(reason) {
    await this.page.locator(".debug-pane", { hasText: reason }).first().waitFor();
  }

  /** Waits until the call stack and the editor's highlight both show the line. They linger after a resume. */
  async pausedAt(name, line) {
    await this.page.locator('.debug-toolbar [aria-label^="Continue"]').waitFor();
    const frame = this.page.locator(".debug-call-stack .stack-frame").first();
    await frame.filter({ hasText: name }).locator(".line-number", { hasText: new RegExp(`^${line}:`) }).waitFor();
    await this.page.locator(".debug-top-stack-frame-line").first().waitFor({ state: "attached" });
  }

  variable(name) {
    const named = this.page.locator(".name", { hasText: new RegExp(`^${name}\\b`) });
    return this.page.locator(".debug-variables .expression", { has: named });
  }

  async stop() {
    await this.press("Stop");
    await this.ended();
  }

  async disconnect() {
    await this.press("Disconnect");
    await this.ended();
  }

  async ended() {
    await this.page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  }
}

module.exports = { Workbench };
