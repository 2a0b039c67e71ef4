import * as vscode from 'vscode';
import { failure, findingsOf } from '../model/finding';
import type { Catalog } from './catalog';
import { Entry } from './entry';
import { attach, launch, refresh, scale, stop } from './lifeCommands';
import { openProfile } from './profileCommands';
import type { Request, Views } from './request';
import type { Row } from './rows';
import { openTerminal, previewScripts, showLogs, showOneLog, showPlacement } from './viewCommands';

const COMMANDS: Readonly<Record<string, (request: Request) => Promise<void>>> = {
  'muster.launch': launch,
  'muster.stop': stop,
  'muster.scale': scale,
  'muster.attach': attach,
  'muster.refresh': refresh,
  'muster.showPlacement': showPlacement,
  'muster.showLogs': showLogs,
  'muster.showOneLog': showOneLog,
  'muster.previewScripts': previewScripts,
  'muster.openTerminal': openTerminal,
  'muster.openProfile': openProfile,
};

/** A command's argument: a cluster's name in a keybinding, a tree row, or an entry. From the palette there is none. */
type Target = string | Entry | Pick<Row, 'entryKey' | 'selection'> | undefined;

export function registerCommands(catalog: Catalog, views: Views): vscode.Disposable[] {
  return Object.entries(COMMANDS).map(([id, handler]) =>
    vscode.commands.registerCommand(id, async (target: Target) => {
      const row = typeof target === 'object' && !(target instanceof Entry) ? target : undefined;
      try {
        // Checked here, since a command that is hidden can still be called.
        if (!vscode.workspace.isTrusted) {
          throw failure(
            'workspace-untrusted',
            'Muster runs nothing in a workspace that is not trusted.',
            'A muster.yaml holds shell commands: read it, then trust the workspace.',
          );
        }
        await catalog.reload();
        const entry = catalog.entries.find(
          (candidate) => candidate === target || candidate.name === target || candidate.key === row?.entryKey,
        );
        await handler({ catalog, views, entry, selection: row?.selection ?? {} });
      } catch (error) {
        void views.notifier.report(findingsOf(error));
      }
    }),
  );
}
