import { randomBytes } from 'node:crypto';
import * as vscode from 'vscode';

export function placementPage(webview: vscode.Webview, assets: vscode.Uri): string {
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
