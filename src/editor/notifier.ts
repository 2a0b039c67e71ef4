import * as vscode from 'vscode';
import { type Finding, formatFinding } from '../model/finding';
import { count } from '../model/format';
import type { Snapshot } from '../model/snapshot';
import type { Catalog } from './catalog';
import type { Entry } from './entry';
import { withoutLinks } from './text';

/** Tells the user, once each, that a queued cluster is ready or that something failed. The evidence goes to the Muster output channel. */
export class Notifier implements vscode.Disposable {
  private readonly channel = vscode.window.createOutputChannel('Muster');
  private readonly subscription: vscode.Disposable;
  /** Launches seen healthy in this window. An old failure is no news. */
  private readonly healthy = new Set<string>();

  private readonly queued = new Set<string>();
  private readonly announced = new Set<string>();

  constructor(catalog: Catalog) {
    this.subscription = catalog.onDidChange((entry) => entry && this.notice(entry));
  }

  /** Makes a launch's first failure news, however soon it comes. */
  expectHealthy(launchId: string): void {
    this.healthy.add(launchId);
  }

  async report(findings: readonly [Finding, ...Finding[]], entry?: Entry): Promise<void> {
    const [{ id, message, fix }] = findings;
    for (const finding of findings) this.channel.appendLine(`${formatFinding(finding)}\n`);
    const actions: Record<string, () => unknown> = {
      ...(id === 'profile-invalid' && {
        'Open Profile': () => vscode.commands.executeCommand('muster.openProfile', entry),
      }),
      ...(id === 'workspace-untrusted' && {
        'Manage Trust': () => vscode.commands.executeCommand('workbench.trust.manage'),
      }),
      ...(entry?.cluster && { 'Show Logs': () => vscode.commands.executeCommand('muster.showLogs', entry) }),
      ...(findings.some(({ evidence }, at) => at > 0 || evidence.length > 0) && {
        Details: () => this.channel.show(true),
      }),
    };
    const chosen = await vscode.window.showErrorMessage(
      withoutLinks(`${message.replace(/\.?$/, '.')} ${fix}`),
      ...Object.keys(actions),
    );
    await actions[chosen ?? '']?.();
  }

  dispose(): void {
    this.subscription.dispose();
    this.channel.dispose();
  }

  private noticeReady(entry: Entry, { name, launchId, state, backend, expectedWorkers }: Snapshot): void {
    if (state === 'starting' && backend !== 'local') this.queued.add(launchId);
    if (state !== 'ready' || this.announced.has(launchId)) return;
    this.announced.add(launchId); // scaling later is no news
    if (!this.queued.has(launchId)) return;
    const commands: Record<string, string> = {
      'Insert Client Code': 'muster.insertClientCode',
      'Open Dashboard': 'muster.openDashboard',
    };
    void vscode.window
      .showInformationMessage(`${name} is ready, with ${count(expectedWorkers, 'worker')}.`, ...Object.keys(commands))
      .then((chosen) => {
        const command = commands[chosen ?? ''];
        if (command) void vscode.commands.executeCommand(command, entry);
      });
  }

  private notice(entry: Entry): void {
    const { snapshot } = entry;
    if (!snapshot || snapshot.state === 'unknown') return;
    this.noticeReady(entry, snapshot);
    const [first, ...rest] = snapshot.findings.filter(({ severity }) => severity === 'error');
    if (!first) this.healthy.add(snapshot.launchId);
    else if (snapshot.state !== 'starting' && this.healthy.delete(snapshot.launchId)) {
      void this.report([{ ...first, message: `${snapshot.name}: ${first.message}` }, ...rest], entry);
    }
  }
}
