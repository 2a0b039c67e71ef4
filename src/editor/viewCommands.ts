/** Commands that show something and change nothing. */
import * as vscode from 'vscode';
import { naturalOrder } from '../model/collections';
import { failure } from '../model/finding';
import { describeAbsence, describeActivity } from '../model/format';
import { SCHEDULER_SOURCE } from '../model/logs';
import { choose } from './prompts';
import { type Request, definedEntry, launchedEntry } from './request';

export async function showPlacement(request: Request): Promise<void> {
  const target = await launchedEntry(request, 'Show which cluster?', 'any');
  if (target) request.views.panels.show(target.entry);
}

export async function showLogs(request: Request): Promise<void> {
  const target = await launchedEntry(request, 'Show the logs of which cluster?', 'any');
  if (target) request.views.logs.show(target.entry.name, target.cluster, request.selection);
}

export async function showOneLog(request: Request): Promise<void> {
  const target = await launchedEntry(request, 'Show a log of which cluster?', 'any');
  if (!target) return;
  const { entry, cluster, snapshot } = target;
  const workers = [
    ...snapshot.workers.map((worker) => ({
      label: worker.name,
      description: `${worker.host} · ${describeActivity(worker)}`,
    })),
    ...snapshot.absentWorkers.map((worker) => ({
      label: worker.name,
      description: [worker.host, describeAbsence(worker)].filter(Boolean).join(' · '),
    })),
  ];
  const chosen = await choose(
    [...workers.sort((a, b) => naturalOrder(a.label, b.label)), { label: SCHEDULER_SOURCE }],
    'Show whose log?',
  );
  if (chosen) request.views.logs.show(entry.name, cluster, { worker: chosen.label });
}

export async function previewScripts(request: Request): Promise<void> {
  const entry = await definedEntry(request, 'Preview the scripts of which cluster?');
  if (entry) await request.views.previews.show(request.catalog.define(entry));
}

export async function openTerminal(request: Request): Promise<void> {
  const target = await launchedEntry(request, 'Open a terminal for which cluster?', 'live');
  if (!target) return;
  const { entry } = target;
  const gateway = await request.catalog.forUser(entry.host, () => entry.connect(true));
  if (!gateway)
    throw failure('cluster-not-running', `The scheduler of ${entry.name} is not up yet.`, 'Try again when it is.');
  const message = `Python started here reaches ${entry.name}: use muster.connect("${entry.name}"), or a plain Client().`;
  vscode.window
    .createTerminal({
      name: `Muster: ${entry.name}`,
      env: gateway.env,
      message,
      iconPath: new vscode.ThemeIcon('server-environment'),
    })
    .show();
}
