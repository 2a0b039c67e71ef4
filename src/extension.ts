import * as vscode from 'vscode';
import type { RunCommand } from './editor/commands';

interface Manifest {
  readonly contributes: { readonly commands: readonly { readonly command: string }[] };
}

/** The editor is a bundle of its own, which loads after this has returned, or sooner for a command. */
export function activate(context: vscode.ExtensionContext): void {
  let loading: Promise<RunCommand> | undefined;
  const editor = (): Promise<RunCommand> =>
    (loading ??= import('./editor/start').then(({ startEditor }) => startEditor(context)));

  const { commands } = (context.extension.packageJSON as Manifest).contributes;
  for (const { command } of commands) {
    const run = async (target: Parameters<RunCommand>[1]): Promise<void> => (await editor())(command, target);
    context.subscriptions.push(vscode.commands.registerCommand(command, run));
  }
  setTimeout(() => void editor());
}
