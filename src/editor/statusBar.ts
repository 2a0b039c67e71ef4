import * as vscode from 'vscode';
import { describeProgress, workerRatio } from '../model/format';
import type { ClusterState } from '../model/snapshot';
import type { Catalog } from './catalog';
import type { Entry } from './entry';
import { STATE_ICONS } from './icons';
import { withoutIcons } from './text';

const MOST_URGENT_FIRST: readonly ClusterState[] = ['failed', 'degraded', 'unknown', 'starting', 'stopping', 'ready'];

/** One item, for the cluster most in need of attention. */
export function createStatusBar(catalog: Catalog): vscode.Disposable {
  const item = vscode.window.createStatusBarItem('muster.status', vscode.StatusBarAlignment.Left);
  item.name = 'Muster';
  // A failure stays on show only in the window that watched it happen.
  const seenLive = new WeakSet<Entry>();

  const update = (): void => {
    for (const entry of catalog.entries) if (entry.isLive || entry.activity) seenLive.add(entry);
    const shown = catalog.entries.filter((entry) => seenLive.has(entry));
    const [entry] = MOST_URGENT_FIRST.flatMap((state) => shown.filter(({ snapshot }) => snapshot?.state === state));
    if (!entry?.snapshot) return item.hide();
    const { snapshot } = entry;
    const { name, state, findings } = snapshot;
    const hasCount = state === 'starting' || state === 'ready' || state === 'degraded';
    item.text = `$(${STATE_ICONS[state].id}) ${name} ${hasCount ? workerRatio(snapshot) : state}`;
    item.tooltip = withoutIcons(
      `${name} is ${state}. ${findings[0]?.message ?? (state === 'starting' ? describeProgress(snapshot) : 'Click to show its placement.')}`,
    );
    item.backgroundColor =
      state === 'failed' || state === 'degraded' ? new vscode.ThemeColor('statusBarItem.warningBackground') : undefined;
    if (typeof item.command !== 'object' || item.command.arguments?.[0] !== entry) {
      item.command = { command: 'muster.showPlacement', title: 'Show Placement', arguments: [entry] };
    }
    item.show();
  };
  return vscode.Disposable.from(item, catalog.onDidChange(update));
}
