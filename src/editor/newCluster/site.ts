import { failure } from '../../model/finding';
import { count, formatBytes, formatDuration, siteName } from '../../model/format';
import type { NodeKind, Queue, SiteOffer } from '../../model/site';
import { type SlurmChoices, sharesOf } from '../../profile/draft';
import type { Steps } from './steps';

/** Undefined for plain processes on this machine. */
export async function askSlurm(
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

export async function askPython(steps: Steps, { pythons }: SiteOffer): Promise<string> {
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
