import { randomBytes } from 'node:crypto';
import * as vscode from 'vscode';
import { type FromWebview, type ToWebview, isFromWebview } from '../model/messages';
import type { Catalog } from './catalog';
import type { Entry } from './entry';

const COMMANDS: Readonly<Record<Exclude<FromWebview['type'], 'loaded'>, string>> = {
  launch: 'muster.launch',
  scale: 'muster.scale',
  stop: 'muster.stop',
  logs: 'muster.showLogs',
  workerLog: 'muster.showLogs',
};

/** One placement view for each cluster. */
export class PlacementPanels implements vscode.Disposable {
  private readonly panels = new Map<Entry, vscode.WebviewPanel>();
  private readonly subscription: vscode.Disposable;

  constructor(
    private readonly extension: vscode.Uri,
    catalog: Catalog,
  ) {
    this.subscription = catalog.onDidChange((entry) => entry && this.send(entry));
  }

  show(entry: Entry): void {
    const open = this.panels.get(entry);
    if (open) return open.reveal();
    const assets = vscode.Uri.joinPath(this.extension, 'dist', 'webview');
    const panel = vscode.window.createWebviewPanel(
      'muster.placement',
      `${entry.name}: Placement`,
      vscode.ViewColumn.Active,
      { enableScripts: true, localResourceRoots: [assets] },
    );
    this.panels.set(entry, panel);
    panel.iconPath = vscode.Uri.joinPath(this.extension, 'media', 'icon.png');
    panel.onDidDispose(() => this.panels.delete(entry));
    panel.webview.onDidReceiveMessage((message: unknown) => {
      if (!isFromWebview(message)) return;
      if (message.type === 'loaded') return this.send(entry);
      const selection = message.type === 'workerLog' ? { worker: message.worker } : {};
      void vscode.commands.executeCommand(COMMANDS[message.type], { entryKey: entry.key, selection });
    });
    panel.webview.html = page(panel.webview, assets);
  }

  dispose(): void {
    this.subscription.dispose();
    for (const panel of this.panels.values()) panel.dispose();
  }

  private send(entry: Entry): void {
    const panel = this.panels.get(entry);
    if (panel?.visible)
      void panel.webview.postMessage({
        type: 'show',
        name: entry.name,
        snapshot: entry.snapshot ?? null,
      } satisfies ToWebview);
  }
}

function page(webview: vscode.Webview, assets: vscode.Uri): string {
  const nonce = randomBytes(16).toString('hex');
  const url = (file: string): string => webview.asWebviewUri(vscode.Uri.joinPath(assets, file)).toString();
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${webview.cspSource} 'nonce-${nonce}'; script-src 'nonce-${nonce}'">
    <meta property="csp-nonce" content="${nonce}">
    <link rel="stylesheet" href="${url('main.css')}">
    <title>Placement</title>
  </head>
  <body><script nonce="${nonce}" src="${url('main.js')}"></script></body>
</html>`;
}
