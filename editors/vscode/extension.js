// Starts `faultlens server`. All features are the server's, and reach VS Code through its language client.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function start() {
  const settings = vscode.workspace.getConfiguration("faultlens");
  const command = settings.get("path");
  client = new LanguageClient(
    "faultlens",
    { command, args: ["server"] },
    {
      documentSelector: [{ scheme: "file", language: "python" }],
      initializationOptions: settings,
      synchronize: { configurationSection: "faultlens" },
      middleware: { executeCommand: withActiveFile },
    },
  );
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(
      `Cannot start "${command} server". Install faultlens, or give its path in the setting faultlens.path.`,
    );
  }
}

// From the command palette there are no arguments, and the active file says which project is meant.
function withActiveFile(command, args, next) {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return next(command, args.length === 0 && uri?.scheme === "file" ? [uri.toString()] : args);
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

async function restart() {
  await stop();
  await start();
}

function activate(context) {
  context.subscriptions.push(
    vscode.commands.registerCommand("faultlens.restart", restart),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("faultlens.path") && restart()),
  );
  return start();
}

module.exports = { activate, deactivate: stop };
