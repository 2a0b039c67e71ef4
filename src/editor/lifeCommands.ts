/** Commands that change what runs, or what this window is attached to. */
import * as vscode from 'vscode';
import type { Cluster } from '../cluster/cluster';
import type { Definition } from '../cluster/clusters';
import { isWorkspace } from '../model/databricks';
import { CheckRefusal, failure, findingsOf } from '../model/finding';
import { count, describeLaunch, siteName, workerRatio } from '../model/format';
import { isLive } from '../model/snapshot';
import { MAX_JOBS_PER_POOL } from '../model/spec';
import { choose, confirm } from './prompts';
import { type Request, definedEntry, launchedEntry, lookFor } from './request';

export async function launch(request: Request): Promise<void> {
  const { catalog } = request;
  const chosen = await definedEntry(request, 'Launch which cluster?');
  if (!chosen) return;
  const definition = catalog.define(chosen);
  const { name, host } = definition.spec;
  const entry = catalog.entry(name, host);
  if (
    !entry.isLive &&
    !(await confirm(`Launch ${name} on ${siteName(host)}?`, describeLaunch(definition.spec).join('\n'), 'Launch'))
  )
    return;
  await submit(request, definition, 'launching');
}

export async function restart(request: Request): Promise<void> {
  const entry = await definedEntry(request, 'Restart which cluster?');
  if (!entry) return;
  const definition = request.catalog.define(entry);
  const detail = ['Results held by its workers are lost.', ...describeLaunch(definition.spec)].join('\n');
  if (await confirm(`Restart ${entry.name}?`, detail, 'Restart')) await submit(request, definition, 'restarting');
}

async function submit(
  request: Request,
  definition: Definition,
  activity: 'launching' | 'restarting',
  check = true,
): Promise<void> {
  const { catalog, views } = request;
  const { name, host } = definition.spec;
  const entry = catalog.entry(name, host);
  const up = async (): Promise<Cluster> => {
    const { clusters } = catalog;
    const cluster =
      activity === 'restarting'
        ? await clusters.restart(definition, { check })
        : (await clusters.up(definition, { check })).cluster;
    views.notifier.expectHealthy(cluster.launch.id);
    return cluster;
  };
  try {
    await vscode.window.withProgress({ location: vscode.ProgressLocation.Window, title: `Launching ${name}` }, () =>
      catalog.forUser(host, () => entry.change(activity, up)),
    );
    views.panels.show(entry);
  } catch (error) {
    // A refused launch is on record, with its findings.
    await entry.look().catch(() => undefined);
    const anyway = (): Promise<void> => submit(request, definition, activity, false);
    void views.notifier.report(
      findingsOf(error),
      entry,
      error instanceof CheckRefusal ? { 'Launch Anyway': anyway } : {},
    );
  }
}

export async function stop(request: Request): Promise<void> {
  const target = await launchedEntry(request, 'Stop which cluster?', 'live');
  if (!target) return;
  const { entry, cluster, snapshot } = target;
  const jobs = count(snapshot.jobs.filter((job) => isLive(job.state)).length, 'job');
  if (
    !(await confirm(
      `Stop ${entry.name}?`,
      `This ${isWorkspace(entry.host) ? 'terminates its Databricks cluster' : `cancels ${jobs}`}. Results held by its workers are lost. Its logs are kept.`,
      'Stop',
    ))
  )
    return;
  await request.catalog.forUser(entry.host, () => entry.change('stopping', () => cluster.stop().then(() => cluster)));
}

export async function scale(request: Request): Promise<void> {
  const target = await launchedEntry(request, 'Scale which cluster?', 'live');
  if (!target) return;
  const { entry, cluster, snapshot } = target;
  const unit = isWorkspace(entry.host) ? 'node' : 'job';
  const pool = await choose(
    snapshot.pools.map((candidate) => ({
      ...candidate,
      label: candidate.name,
      description: count(candidate.jobs, unit),
    })),
    'Scale which pool?',
  );
  if (!pool) return;
  const most = pool.maxJobs ?? MAX_JOBS_PER_POOL;
  const answer = await vscode.window.showInputBox({
    title: `Scale ${entry.name}`,
    prompt: `Number of ${unit}s in pool ${pool.name}. Each runs ${count(pool.workersPerJob, 'worker')}.${pool.maxJobs === null ? '' : ' The pool is adaptive, and keeps at least this many from now on.'}`,
    value: String(pool.jobs),
    ignoreFocusOut: true,
    validateInput: (text) =>
      /^\s*\d+\s*$/.test(text) && Number(text) <= most ? undefined : `Enter a whole number from 0 to ${most}.`,
  });
  if (answer === undefined) return;
  await request.catalog.forUser(entry.host, () =>
    entry.change('scaling', () => cluster.scale(new Map([[pool.name, Number(answer)]])).then(() => cluster)),
  );
}

export async function attach({ catalog, views }: Request): Promise<void> {
  const answer = await vscode.window.showInputBox({
    title: 'Attach to Cluster',
    prompt:
      'The host that it was launched on: an SSH alias, user@host:port, databricks://PROFILE or a workspace URL. Leave empty for this machine.',
    ignoreFocusOut: true,
  });
  if (answer === undefined) return;
  const host = answer.trim() || null;
  const found = await catalog.forUser(host, () => catalog.clusters.latest(host));
  if (found.length === 0)
    throw failure(
      'cluster-not-running',
      `No cluster has been launched on ${siteName(host)}.`,
      'Check the host and the user name.',
    );
  const chosen = await choose(
    found.map((snapshot) => ({ label: snapshot.name, description: `${snapshot.state} ${workerRatio(snapshot)}` })),
    'Attach to which cluster?',
  );
  if (!chosen) return;
  const entry = catalog.entry(chosen.label, host);
  await lookFor(catalog, entry);
  views.panels.show(entry);
}

export async function signOut({ catalog }: Request): Promise<void> {
  const hosts = new Set(catalog.entries.map(({ host }) => host).filter(isWorkspace));
  if (hosts.size === 0)
    throw failure('usage', 'No cluster here is on Databricks.', 'Open the profile that names the workspace first.');
  const chosen = await choose(
    [...hosts].map((host) => ({ label: siteName(host), host })),
    'Forget the token of which workspace?',
  );
  if (!chosen) return;
  await catalog.clusters.signOut(chosen.host);
  void vscode.window.showInformationMessage(`Muster has forgotten any token that you typed for ${chosen.label}.`);
}

export async function refresh({ catalog, views }: Request): Promise<void> {
  views.launches.refresh();
  await Promise.all(
    catalog.entries
      .filter(({ profileFindings }) => profileFindings.length === 0)
      .map((entry) => lookFor(catalog, entry)),
  );
}
