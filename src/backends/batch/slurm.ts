import { linesOf } from '../../model/finding';
import type { JobSpec } from '../../model/spec';
import type { Dialect, JobRequest, QueueRow } from './dialect';
import { expandHostlist } from './hostlist';
import { interpretSlurmState } from './slurmStates';

const LONG_OPTIONS: Readonly<Record<string, string>> = {
  '-A': '--account',
  '-c': '--cpus-per-task',
  '-d': '--dependency',
  '-J': '--job-name',
  '-N': '--nodes',
  '-o': '--output',
  '-p': '--partition',
  '-t': '--time',
};

/** Options that Slurm will not take together with one of ours, or that ask for the same thing. */
const REPLACES: Readonly<Record<string, string>> = {
  '--mem-per-cpu': '--mem',
  '--mem-per-gpu': '--mem',
  '--cpus-per-gpu': '--cpus-per-task',
  '--gpus': '--gres',
  '-G': '--gres',
  '--gpus-per-node': '--gres',
  '--gpus-per-task': '--gres',
  '--requeue': '--no-requeue',
};

/** Zero width prints a field whole. The script's path comes last, as it may hold the separator. */
const LISTING = ['JobArrayID', 'ArrayJobID', 'State', 'exit_code', 'NodeList', 'Reason', 'Command']
  .map((field) => `${field}:0|`)
  .join(',');

export const slurm: Dialect = {
  directives: (request) => directives(request).map((directive) => `#SBATCH ${directive}`),
  indexVariable: 'SLURM_ARRAY_TASK_ID',
  onEachNode: {
    // Since 22.05 srun does not inherit --cpus-per-task. One node's death must not end the others.
    prefix:
      'srun --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --export=ALL --kill-on-bad-exit=0 --wait=0',
    rankVariable: 'SLURM_PROCID',
  },
  nodeCommands: {
    list: 'squeue --noheader --all --user="$(id -un)" --format=%F',
    cancelPending: 'scancel --state=PENDING',
  },

  // Run from inside another job, sbatch would hand that job's shape on to ours.
  submit: (script) => ({
    argv: ['sbatch', '--parsable', script],
    unset: ['SLURM_MEM_', 'SLURM_CPU', 'SLURM_ARRAY_', 'SLURM_NTASKS', 'SLURM_NPROCS'],
  }),
  parseSubmissionId: (stdout) => /^(\d+)(?:;\S+)?$/m.exec(stdout)?.[1],
  jobId: (submissionId, index) => (index === null ? submissionId : `${submissionId}_${index}`),

  list: (user) => ({
    argv: ['squeue', '--noheader', '--all', '--array', '--states=all', `--user=${user}`, `--Format=${LISTING}`],
    unset: ['SQUEUE_'],
  }),
  parseListing: (stdout) => linesOf(stdout).flatMap(parseRow),
  cancel: (ids) => ({ argv: ['scancel', ...ids], unset: ['SCANCEL_'] }),

  queues: { argv: ['sinfo', '--noheader', '--all', '--format=%P|%l'], unset: ['SINFO_'] },
  parseWalltimeLimit(stdout, job) {
    const own = job.directives.findLast((directive) => optionOf(directive) === '--partition');
    const wanted = (own?.replace(/^(--partition|-p)[=\s]*/, '') ?? job.queue)?.split(',');
    const limits = linesOf(stdout).flatMap((line) => {
      const [, name = '', isDefault, limit = ''] = /^(.*?)(\*)?\|(.*)$/.exec(line) ?? [];
      return (wanted ? wanted.includes(name) : isDefault) ? parseTime(limit) : [];
    });
    return limits.length > 0 ? Math.min(...limits) : null;
  },
};

function directives({ name, job, arraySize, log, after }: JobRequest): string[] {
  const generated = [
    `--job-name=${name}`,
    arraySize !== null && `--array=0-${arraySize - 1}`,
    job.queue !== null && `--partition=${job.queue}`,
    job.account !== null && `--account=${job.account}`,
    job.walltime !== null && `--time=${formatTime(job.walltime)}`,
    `--nodes=${job.nodes}`,
    '--ntasks-per-node=1',
    `--cpus-per-task=${job.cores}`,
    job.memory !== null && `--mem=${formatMemory(job.memory)}`,
    job.gpus > 0 && `--gres=gpu:${job.gpus}`,
    job.exclusive && '--exclusive',
    after !== null && `--dependency=after:${after}`,
    `--output=${log(arraySize === null ? '0' : '%a')}`,
    '--no-requeue', // a second run would find the first one's exit files
  ];
  const dropped = droppedOptions(job);
  return [
    ...generated.filter((directive): directive is string => directive !== false && !dropped.has(optionOf(directive))),
    ...job.directives,
  ];
}

function droppedOptions(job: JobSpec): Set<string> {
  const own = job.directives.map(optionOf);
  return new Set([...job.skipDirectives.map(optionOf), ...own.map((option) => REPLACES[option] ?? option)]);
}

function optionOf(directive: string): string {
  const option = /^(--[\w-]+|-\w)/.exec(directive)?.[0] ?? directive;
  return LONG_OPTIONS[option] ?? option;
}

function formatTime(seconds: number): string {
  const days = Math.floor(seconds / 86_400);
  const clock = new Date(seconds * 1000).toISOString().slice(-13, -5);
  return days > 0 ? `${days}-${clock}` : clock;
}

/** `[days-][hours:]minutes:seconds`; nothing for `infinite`. */
function parseTime(text: string): number[] {
  const match = /^(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$/.exec(text.trim());
  return match ? [[86_400, 3600, 60, 1].reduce((total, unit, at) => total + unit * Number(match[at + 1] ?? 0), 0)] : [];
}

/** Slurm's units are binary and whole. Rounding up as dask-jobqueue does keeps a site's known-good requests the same. */
function formatMemory(bytes: number): string {
  return bytes >= 1024 ** 3 ? `${Math.ceil(bytes / 1024 ** 3)}G` : `${Math.ceil(bytes / 1024 ** 2)}M`;
}

function parseRow(line: string): QueueRow[] {
  const [id = '', submissionId = '', state = '', waitStatus = '', nodes = '', reason = '', ...script] = line
    .trimEnd()
    .split('|')
    .slice(0, -1);
  if (!/^\d+$/.test(submissionId) || script.length === 0) return [];
  const status = interpretSlurmState(state, reason);
  const raw = Number(waitStatus);
  const exitStatus =
    state === 'FAILED' && reason !== 'JobLaunchFailure' ? (raw & 0x7f ? 128 + (raw & 0x7f) : raw >> 8) : null;
  const row = { ...status, submissionId, exitStatus, nodes: expandHostlist(nodes), script: script.join('|') };
  // Tasks cancelled before they started stay folded, even with --array.
  return expandHostlist(id.replace(/%\d+/, '')).map((taskId) => ({ ...row, id: taskId }));
}
