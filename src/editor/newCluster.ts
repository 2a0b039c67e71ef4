/** "New Cluster": a few picks among what the site really offers, written to muster.yaml. */
import { availableParallelism } from 'node:os';
import * as vscode from 'vscode';
import { listSshHosts } from '../connection/sshHosts';
import { failure } from '../model/finding';
import { count, formatBytes, formatDuration, siteName } from '../model/format';
import type { NodeKind, Queue, SiteOffer } from '../model/site';
import { NAME_PATTERN } from '../model/spec';
import { type SlurmChoices, draftLocalCluster, draftSlurmCluster, sharesOf } from '../profile/draft';
import { NAME_RULE } from '../profile/schema';
import { sshConfigFile } from './catalog';
import { addToProfile } from './profileCommands';
import type { Request } from './request';

/** Thrown by a step that the user backs out of. */
class Cancelled extends Error {}

/** Numbers its questions. */
class Steps {
  total: number | undefined;
  private asked = 0;

  async pick<Value>(placeHolder: string, items: readonly (vscode.QuickPickItem & { value: Value })[]): Promise<Value> {
    this.asked += 1;
    const chosen = await vscode.window.showQuickPick(items, {
      title: this.title,
      placeHolder,
      ignoreFocusOut: true,
      matchOnDescription: true,
    });
    if (!chosen) throw new Cancelled();
    return chosen.value;
  }

  type(prompt: string, value: string, complaint: (text: string) => string | undefined): Promise<string> {
    this.asked += 1;
    return this.typeInstead(prompt, value, complaint);
  }

  /** The same step again, after a pick's "Other". */
  async typeInstead(
    prompt: string,
    value = '',
    complaint = (text: string): string | undefined => (text ? undefined : 'This cannot be empty.'),
  ): Promise<string> {
    const text = await vscode.window.showInputBox({
      title: this.title,
      prompt,
      value,
      ignoreFocusOut: true,
      validateInput: (typed) => complaint(typed.trim()),
    });
    if (text === undefined) throw new Cancelled();
    return text.trim();
  }

  private get title(): string {
    return `New Cluster${this.total === undefined ? '' : ` (${this.asked}/${this.total})`}`;
  }
}

export async function newCluster({ catalog }: Request): Promise<void> {
  const steps = new Steps();
  try {
    const host = await askHost(steps);
    const offer = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Notification, title: `Looking at ${siteName(host)}` },
      () => catalog.forUser(host, () => catalog.clusters.survey(host)),
    );
    const slurm = await askSlurm(steps, host, offer);
    const python = await askPython(steps, offer);
    const taken = catalog.entries.map(({ name }) => name);
    const name = await steps.type(
      'A name for the cluster',
      [slurm?.queue.name ?? 'laptop', 'cluster'].find((idea) => !taken.includes(idea)) ?? '',
      (text) =>
        taken.includes(text)
          ? `There is already a cluster called ${text}.`
          : NAME_PATTERN.test(text)
            ? undefined
            : NAME_RULE,
    );
    await addToProfile(
      name,
      slurm ? draftSlurmCluster({ ...slurm, python }) : draftLocalCluster(python, availableParallelism()),
    );
    await catalog.reload();
  } catch (error) {
    if (!(error instanceof Cancelled)) throw error;
  }
}

async function askHost(steps: Steps): Promise<string | null> {
  const host = await steps.pick<string | null | undefined>('Where should it run?', [
    ...listSshHosts(sshConfigFile()).map((alias) => ({
      label: alias,
      description: 'over SSH',
      iconPath: new vscode.ThemeIcon('remote'),
      value: alias,
    })),
    { label: 'This machine', iconPath: new vscode.ThemeIcon('device-desktop'), value: null },
    { label: 'Another host...', iconPath: new vscode.ThemeIcon('add'), value: undefined },
  ]);
  return host === undefined ? steps.typeInstead('The login node, as user@host or user@host:port') : host;
}

/** Undefined for plain processes on this machine. */
async function askSlurm(
  steps: Steps,
  host: string | null,
  { batchSystem, queues }: SiteOffer,
): Promise<Omit<SlurmChoices, 'python'> | undefined> {
  const open = queues.filter(({ isOpen }) => isOpen);
  steps.total = open.length > 0 ? 6 : 3;
  if (open.length === 0) {
    if (host === null) return undefined;
    if (batchSystem === 'Slurm')
      throw failure('queue-unavailable', `Slurm on ${host} lists no open queue.`, 'Check `sinfo` there.');
    throw failure(
      'submit-command-missing',
      `${host} has ${batchSystem ?? 'no batch system that Muster can find'}.`,
      'Over SSH, Muster launches only on Slurm.',
    );
  }
  const choices = open.flatMap((queue) =>
    queue.nodeKinds.map((kind) => ({ label: queue.name, ...describeQueue(queue, kind), value: { queue, kind } })),
  );
  const withoutSlurm =
    host === null ? [{ label: 'No queue', description: 'plain processes on this machine', value: undefined }] : [];
  const chosen = await steps.pick(`${siteName(host)} runs Slurm. Which queue?`, [...choices, ...withoutSlurm]);
  if (!chosen) {
    steps.total = 4;
    return undefined;
  }
  const { kind } = chosen;
  const share = await steps.pick(
    'How much of each node?',
    sharesOf(kind).map((value) => ({
      label: value.gpus > 0 ? count(value.gpus, 'GPU') : count(value.cores, 'core'),
      description: value.gpus > 0 ? 'one worker for each GPU' : 'no GPU',
      value,
    })),
  );
  const nodes = await steps.type(`How many nodes? The queue has ${kind.count} of this kind.`, '1', (text) =>
    /^[1-9]\d*$/.test(text) && Number(text) <= kind.count ? undefined : `Enter a number from 1 to ${kind.count}.`,
  );
  return { host, queues, ...chosen, share, nodes: Number(nodes) };
}

function describeQueue(
  { walltime, isDefault }: Queue,
  { count: nodes, cores, memory, gpus, gpuModel }: NodeKind,
): { description: string; detail: string } {
  const parts = [
    count(cores, 'core'),
    formatBytes(memory),
    gpus > 0 && count(gpus, gpuModel ? `${gpuModel} GPU` : 'GPU'),
  ];
  return {
    description: `${walltime === null ? 'no time limit' : `up to ${formatDuration(walltime)}`}${isDefault ? ', the default' : ''}`,
    detail: `${count(nodes, 'node')} with ${parts.filter(Boolean).join(', ')}`,
  };
}

async function askPython(steps: Steps, { pythons }: SiteOffer): Promise<string> {
  const python = await steps.pick<string | undefined>('Which Python?', [
    ...pythons.map(({ python: path, dask }) => ({
      label: path,
      description: dask === null ? 'no Dask found' : `Dask ${dask}`,
      value: path,
    })),
    { label: 'Another Python...', value: undefined },
  ]);
  return (
    python ?? steps.typeInstead('The path of a Python with Dask. If it needs modules, add them to `setup` afterwards.')
  );
}
