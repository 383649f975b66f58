"use strict";

const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const net = require("node:net");
const os = require("node:os");
const path = require("node:path");
const { after, before, test } = require("node:test");
const { Workbench } = require("./workbench");

const ROOT = path.resolve(__dirname, "../../..");
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "lang-vscode-"));
const workspace = path.join(scratch, "shop");
const env = { ...process.env, LANG_DEBUG_HOME: path.join(scratch, "daemon") };
const code = new Workbench();

function lang(...words) {
  return execFileSync("lang", words, { cwd: workspace, env, encoding: "utf8" });
}

async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Runs `body` beside a program of the workspace that nothing debugs yet. */
async function beside(words, body) {
  const program = spawn(path.join(workspace, ".venv", "bin", "python"), words, { cwd: workspace });
  try {
    await body(program);
  } finally {
    program.kill();
  }
}

async function picture(name) {
  if (process.env.SCREENSHOTS) {
    await code.page.mouse.move(1100, 300);
    await code.page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}.png`) });
  }
}

let hasFailed = false;

/** Each goes on from where the last one ended. One that fails leaves a picture of the page behind. */
function check(name, body) {
  test(name, async (context) => {
    assert.ok(!hasFailed, "an earlier step failed");
    try {
      await body(code.page);
    } catch (error) {
      hasFailed = true;
      const file = path.join(ROOT, "build", "vscode-failure.png");
      await code.page.screenshot({ path: file });
      context.diagnostic(`See ${file}`);
      throw error;
    }
  });
}

before(async () => {
  fs.mkdirSync(workspace);
  fs.copyFileSync(path.join(ROOT, "examples", "shrinking_cart.py"), path.join(workspace, "cart.py"));
  fs.cpSync(path.join(__dirname, "workspace"), workspace, { recursive: true });
  fs.writeFileSync(path.join(workspace, ".env"), "SHOP=corner\n");
  fs.symlinkSync(path.join(ROOT, ".venv"), path.join(workspace, ".venv"));
  await code.start(scratch, workspace, env);
});

after(async () => {
  await code.close();
  lang("daemon", "stop");
  fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
});

check("F5 with no launch.json hits a breakpoint, shows a variable and prints in the terminal", async (page) => {
  await page.getByRole("treeitem", { name: "cart.py" }).waitFor();
  await code.setBreakpoint("cart.py", /offer\s=\scheapest/);
  await page.keyboard.press("F5");
  await code.pausedAt("checkout", 15);
  await code.variable("cart").filter({ hasText: "('mug', 8)" }).waitFor();
  assert.equal(await page.locator('.debug-toolbar [aria-label^="Step Back"]').count(), 0);
  await code.press("Continue");
  await code.printed(/total\s42/);
  await code.ended();
});

check("a recorded run steps back", async () => {
  await code.launch(workspace, { name: "Record", program: "cart.py", record: "run.jsonl" });
  await code.pausedAt("checkout", 15);
  await code.press("Step Over");
  await code.variable("offer").filter({ hasText: "('mug', 8)" }).waitFor();
  await code.press("Step Over");
  await code.pausedAt("checkout", 17);
  await code.press("Step Back");
  await code.pausedAt("checkout", 16);
  await code.press("Reverse");
  await code.pausedAt("checkout", 15);
  await code.variable("cart").filter({ hasText: "('mug', 8)" }).waitFor();
  assert.equal(await code.variable("offer").count(), 0);
  await code.stop();
});

check("Open a Trace goes through a recording", async (page) => {
  await code.command("langdebug: Open a Trace");
  await page.locator(".quick-input-list .monaco-list-row", { hasText: "run.jsonl" }).click();
  await page.locator(".debug-top-stack-frame-line").first().waitFor({ state: "attached" });
  await code.press("Continue");
  await code.pausedAt("checkout", 15);
  await code.stop();
});

check("Join a Session follows an agent's step, and the agent sees ours", async (page) => {
  await code.command("Terminal: Kill All Terminals");
  lang("start", "--record", "agent.jsonl", "-b", "checkout", "cart.py");
  await code.command("langdebug: Join a Session");
  await code.choose("", "cart.py, paused at cart.py:15");
  await code.pausedAt("checkout", 15);
  lang("do", "step_over");
  await code.pausedAt("checkout", 16);
  await code.press("Step Over");
  await code.pausedAt("checkout", 17);
  assert.equal(JSON.parse(lang("do", "--json", "state")).line, 17);

  await code.command("Debug Console: Focus on Debug Console View");
  await page.keyboard.insertText("/why cart.items");
  await page.keyboard.press("Enter");
  await page.locator(".repl .evaluation-result", { hasText: "cart.py:11" }).waitFor();
  await code.variable("offer").waitFor();
  await code.disconnect();
  assert.equal(JSON.parse(lang("do", "--json", "state")).status, "paused");
});

check("the button records a file, values are inline, and each step of a chain goes there", async (page) => {
  await code.command("Remove All Breakpoints");
  await code.setBreakpoint("cart.py", /return\s.*(total|sum)/);
  await code.runButton().click();
  await code.fromMenu(code.variable("cart"), "Why This Value?");
  await page.getByRole("button", { name: "Run Again, Recording" }).click();
  await page.locator('.debug-toolbar [aria-label^="Step Back"]:not(.disabled)').waitFor();
  await code.line(/offer\s=\s\('mug',\s8\)/).waitFor();
  await code.fromMenu(code.variable("offer"), "Why This Value?");
  const step = page.locator(".panel .monaco-list-row", { hasText: "cart.py:20" });
  await step.waitFor();
  assert.ok(!(await page.locator("body").innerText()).includes(ROOT));
  await picture("why");
  await step.click();
  await code.pausedAt("<module>", 20);
  await code.stop();
});

check("debugpy's configuration with arguments runs, with .env, and a table has columns and rows", async (page) => {
  await code.command("Remove All Breakpoints");
  await code.goTo("table.py", /import\spandas/);
  const stock = { program: "${file}", console: "integratedTerminal", args: "${command:pickArgs}", pythonArgs: ["-O"] };
  await code.launch(workspace, { name: "With arguments", ...stock });
  await page.locator(".quick-input-title", { hasText: "arguments" }).waitFor();
  await page.locator(".quick-input-box input").fill("'two words'");
  await page.keyboard.press("Enter");
  await code.printed(/corner\s\['two\swords'\]\sFalse/);
  await code.fold("Watch", "Call Stack", "Breakpoints");
  await code.variable("orders").click();
  await code.variable("'price").waitFor();
  await page.locator(".debug-variables .expression", { hasText: "(rows)" }).click();
  await page.locator(".debug-variables .expression", { hasText: "[100..199]" }).click();
  await page.locator(".debug-variables .expression", { hasText: /'mug'.*100/ }).waitFor();
  await picture("table");
  await code.fold("Call Stack", "Breakpoints");
  await code.stop();
});

check("the filter stops at a non-zero exit, and processes are told apart", async (page) => {
  await page.getByRole("checkbox", { name: /Non-zero Exit/ }).locator("input, .monaco-checkbox").first().click();
  await code.launch(workspace, { name: "Parent", program: "parent.py" });
  await page.locator(".debug-call-stack", { hasText: /child\.py \(process \d+\)/ }).waitFor();
  await page.locator(".exception-widget", { hasText: "SystemExit" }).waitFor();
  await picture("processes");
  await code.stop();
});

check("the test at the cursor fails, and is mended by rewinding and reloading", async (page) => {
  await code.goTo("test_prices.py", /double\(2\)/);
  await code.command("langdebug: Debug the Test at the Cursor");
  await page.locator(".exception-widget", { hasText: "AssertionError" }).waitFor();
  await code.press("Rewind");
  await code.stoppedFor("Before test_double");
  fs.writeFileSync(path.join(workspace, "prices.py"), "def double(price):\n    return price * 2\n");
  await code.press("Reload");
  await page.locator(".statusbar-item", { hasText: "reloaded prices.py" }).waitFor();
  await picture("reload");
  await code.press("Continue");
  await code.printed(/1\spassed/);
  await code.ended();
});

check("a checkpoint is rewound to after the exit", async (page) => {
  await code.setBreakpoint("cart.py", /offer\s=\scheapest/);
  await code.launch(workspace, { name: "Cart", program: "cart.py" });
  await code.pausedAt("checkout", 15);
  await code.press("Take a Checkpoint");
  await page.locator(".statusbar-item", { hasText: "checkpoint 1" }).waitFor();
  await code.press("Continue");
  await page.locator(".notification-list-item", { hasText: "has ended with status 0" }).waitFor();
  await page.locator(".debug-call-stack .stack-frame").first().waitFor({ state: "detached" });
  await picture("ended");
  await code.press("Rewind");
  await code.stoppedFor("Back at the checkpoint");
  await code.pausedAt("checkout", 15);
  await code.variable("cart").waitFor();
  await code.stop();
});

check("pickProcess attaches to the process that is chosen", async (page) => {
  await code.setBreakpoint("waiting.py", /time\.sleep/);
  await beside(["waiting.py"], async ({ pid }) => {
    await code.launch(workspace, { name: "Attach", request: "attach", processId: "${command:pickProcess}" });
    await page.locator(".quick-input-title", { hasText: "Attach to a process" }).waitFor();
    await code.choose(String(pid), new RegExp(`${pid}\\s*waiting\\.py`));
    await code.pausedAt("<module>", 4);
    await code.disconnect();
  });
});

check("host and port attach to a program that listens", async () => {
  const port = await freePort();
  await beside(["-c", `import debugpy; debugpy.listen(${port}); print(flush=True); import waiting`], async ({ stdout }) => {
    await once(stdout, "data");
    await code.launch(workspace, { name: "By port", request: "attach", host: "127.0.0.1", port });
    await code.pausedAt("<module>", 4);
    await code.disconnect();
  });
});

check("listen waits for a program that connects", async () => {
  const port = await freePort();
  await code.launch(workspace, { name: "Listen", request: "attach", listen: { host: "127.0.0.1", port } });
  // Nothing says when debugpy's adapter has begun to listen, so the program looks until it has.
  const listener = `:${port.toString(16).toUpperCase().padStart(4, "0")} 00000000:0000 0A`;
  const waits = `while "${listener}" not in open("/proc/net/tcp").read(): pass`;
  await beside(["-c", `import debugpy\n${waits}\ndebugpy.connect(${port}); import waiting`], async () => {
    await code.pausedAt("<module>", 4);
    await code.disconnect();
  });
});

check("code runs, with python as a list and an envFile that is missing", async () => {
  const python = ["${workspaceFolder}/.venv/bin/python", "-X", "dev"];
  const source = ["import os, sys", "print('dev', sys.flags.dev_mode, os.environ.get('SHOP'))"];
  await code.launch(workspace, { name: "Code", code: source, python, envFile: "${workspaceFolder}/none.env" });
  await code.printed(/dev\sTrue\sNone/);
  await code.ended();
});

const SERVERS = {
  Django: (port) => ({ program: "${workspaceFolder}/manage.py", args: ["runserver", `${port}`], django: true }),
  Flask: (port) => ({
    module: "flask",
    env: { FLASK_APP: "app.py", FLASK_DEBUG: "1" },
    args: ["run", "--no-debugger", "--no-reload", `--port=${port}`],
    jinja: true,
  }),
};

for (const [name, configure] of Object.entries(SERVERS)) {
  check(`debugpy's configuration for ${name} stops in a template`, async () => {
    const port = await freePort();
    await code.command("Remove All Breakpoints");
    await code.setBreakpoint("greeting.html", /Hello/);
    const python = path.join(process.env.LIBRARIES, "bin", "python");
    await code.launch(workspace, { name, python, autoStartBrowser: false, ...configure(port) });
    await code.printed(new RegExp(`127\\.0\\.0\\.1:${port}`));
    const response = fetch(`http://127.0.0.1:${port}/`);
    await code.pausedAt("greeting.html", 2);
    await code.variable("guest").filter({ hasText: name }).waitFor();
    await picture(name.toLowerCase());
    await code.press("Continue");
    assert.match(await (await response).text(), new RegExp(`Hello, ${name}`));
    await code.stop();
  });
}

check("a kept run puts values, calls and its crash in the editor, and a lens opens the call", async (page) => {
  await code.command("Remove All Breakpoints");
  await code.goTo("orders.py", /def\sprice_of/);
  await code.command("langdebug: Keep This Project's Runs");
  await page.locator(".notification-list-item", { hasText: "will be shown here" }).waitFor();
  lang("snapshot", "orders.py");
  await code.line(/price\s=\sNone/).waitFor();
  await page.locator(".editor-instance .squiggly-inline-unnecessary").first().waitFor();
  await code.command("View: Focus Problems");
  await page.locator(".markers-panel", { hasText: "The run crashed: TypeError" }).waitFor();
  await code.line(/return\sprice/).getByText(/price/).first().click();
  await code.command("Show or Focus Hover");
  await page.locator(".monaco-hover", { hasText: /NoneType\s×1/ }).waitFor();
  await picture("values");
  await page.keyboard.press("Escape");
  await page.locator(".codelens-decoration a", { hasText: /raised\sTypeError/ }).click();
  await code.pausedAt("total", 8);
  await code.stop();
});

check("with all its features, the language server checks, completes and renames", async (page) => {
  fs.writeFileSync(path.join(workspace, ".vscode", "settings.json"), '{"langdebug.languageServer": "all"}');
  await code.goTo("test_prices.py", /double\(2\)/);
  await page.keyboard.press("Control+End");
  await page.keyboard.insertText("print(nope)\n");
  await code.command("View: Focus Problems");
  await page.locator(".markers-panel", { hasText: "Undefined name `nope`" }).waitFor();
  await code.line(/print/).click();
  await page.keyboard.press("Control+End");
  await page.keyboard.type("'a'.casef");
  await page.locator(".suggest-widget", { hasText: "casefold" }).waitFor();
  await picture("checks");
  await page.keyboard.press("Enter");
  await code.line(/def\stest_other/).getByText("test_other").click();
  await page.keyboard.press("F2");
  await page.locator(".rename-box input").fill("test_one");
  await page.keyboard.press("Enter");
  await code.line(/def\stest_one/).waitFor();
});
