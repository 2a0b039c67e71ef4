import type * as vscode from 'vscode';

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const { startEditor } = await import('./editor/start');
  await startEditor(context);
}
