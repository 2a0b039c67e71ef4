import * as vscode from 'vscode';
import type { Prompter } from '../connection/transport';

export const editorPrompter: Prompter = {
  async trustHostKey(host, keyType, fingerprint) {
    const detail = `Its ${keyType} key has the fingerprint\n${fingerprint}\n\nCompare it with the one that the site publishes. Trusting adds it to known_hosts.`;
    return confirm(`${host} is not a known host. Trust it?`, detail, 'Trust');
  },
  async askSecret(prompt) {
    return vscode.window.showInputBox({ title: 'Muster', prompt, password: true, ignoreFocusOut: true });
  },
};

export async function confirm(question: string, detail: string, action: string): Promise<boolean> {
  return (await vscode.window.showWarningMessage(question, { modal: true, detail }, action)) === action;
}

/** Asks only if there is a choice. */
export async function choose<Item extends vscode.QuickPickItem>(
  items: readonly Item[],
  placeHolder: string,
): Promise<Item | undefined> {
  return items.length === 1 ? items[0] : vscode.window.showQuickPick(items, { placeHolder, matchOnDescription: true });
}
