import * as vscode from 'vscode';
import { failure, findingsOf } from '../model/finding';
import type { Catalog } from './catalog';
import { insertClientCode, openDashboard, openTerminal } from './connectCommands';
import { Entry } from './entry';
import { type LaunchRow, cleanUp } from './launchesTree';
import { attach, launch, refresh, scale, stop } from './lifeCommands';
import { newCluster } from './newCluster';
import { openProfile } from './profileCommands';
import type { Request, Views } from './request';
import type { Row } from './rows';
import { openWalkthrough, previewScripts, showLogs, showOneLog, showPlacement } from './viewCommands';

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
  'muster.openDashboard': openDashboard,
  'muster.insertClientCode': insertClientCode,
  'muster.newCluster': newCluster,
  'muster.cleanUp': cleanUp,
  'muster.openWalkthrough': openWalkthrough,
  'muster.openProfile': openProfile,
};

/** What these act on must be what the user sees, so they save it first. */
const READS_THE_PROFILE = [launch, previewScripts];

/** A command's argument: a cluster's name in a keybinding, a tree row, or an entry. From the palette there is none. */
type Target = string | Entry | (Pick<Row, 'entryKey' | 'selection'> & Partial<LaunchRow>) | undefined;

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
        if (READS_THE_PROFILE.includes(handler)) await catalog.saveProfiles();
        await catalog.reload();
        const entry = catalog.entries.find(
          (candidate) => candidate === target || candidate.name === target || candidate.key === row?.entryKey,
        );
        const launchRow = row?.host === undefined ? undefined : { ...row, host: row.host };
        await handler({ catalog, views, entry, selection: row?.selection ?? {}, launchRow });
      } catch (error) {
        void views.notifier.report(findingsOf(error));
      }
    }),
  );
}
