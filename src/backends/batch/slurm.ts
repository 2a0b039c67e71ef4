import { groupBy, sum } from '../../model/collections';
import { linesOf } from '../../model/finding';
import type { Queue } from '../../model/site';
import type { Dialect, QueueRow } from './dialect';
import { expandHostlist } from './hostlist';
import { directives, optionOf, overridingVariables } from './slurmDirectives';
import { interpretSlurmState } from './slurmStates';

/** Run from inside another job, sbatch would hand that job's shape on to ours. */
const ENCLOSING_JOB = ['SLURM_MEM_', 'SLURM_CPU', 'SLURM_ARRAY_', 'SLURM_NTASKS', 'SLURM_NPROCS'];

/** Zero width prints a field whole. The script's path comes last, as it may hold the separator. */
const LISTING = ['JobArrayID', 'ArrayJobID', 'State', 'exit_code', 'TimeLeft', 'NodeList', 'Reason', 'Command']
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

  submit: (path, text) => ({
    argv: ['sbatch', '--parsable', path],
    unset: [...ENCLOSING_JOB, ...overridingVariables(text)],
  }),
  parseSubmissionId: (stdout) => /^(\d+)(?:;\S+)?$/m.exec(stdout)?.[1],
  jobId: (submissionId, index) => (index === null ? submissionId : `${submissionId}_${index}`),

  list: (user) => ({
    argv: ['squeue', '--noheader', '--all', '--array', '--states=all', `--user=${user}`, `--Format=${LISTING}`],
    unset: ['SQUEUE_'],
  }),
  parseListing: (stdout) => linesOf(stdout).flatMap(parseRow),
  cancel: (ids) => ({ argv: ['scancel', ...ids], unset: ['SCANCEL_'] }),

  queues: { argv: ['sinfo', '--noheader', '--all', '--exact', '--format=%P|%l|%a|%D|%c|%m|%G'], unset: ['SINFO_'] },
  parseQueues,
  parseWalltimeLimit(stdout, job) {
    const own = job.directives.findLast((directive) => optionOf(directive) === '--partition');
    const wanted = (own?.replace(/^(--partition|-p)[=\s]*/, '') ?? job.queue)?.split(',');
    const limits = parseQueues(stdout).flatMap(({ name, isDefault, walltime }) =>
      (wanted?.includes(name) ?? isDefault) ? (walltime ?? []) : [],
    );
    return limits.length > 0 ? Math.min(...limits) : null;
  },
};

/** `[days-][hours:]minutes:seconds`; nothing for `infinite`. */
function parseTime(text: string): number | undefined {
  const match = /^(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$/.exec(text.trim());
  return match
    ? [86_400, 3600, 60, 1].reduce((total, unit, at) => total + unit * Number(match[at + 1] ?? 0), 0)
    : undefined;
}

/** sinfo prints a line for each kind of node in each partition. */
function parseQueues(stdout: string): Queue[] {
  const rows = linesOf(stdout)
    .map((line) => line.split('|'))
    .filter((cells) => cells.length === 7);
  return [...groupBy(rows, ([name = '']) => name)].map(([name, kinds]) => ({
    name: name.replace(/\*$/, ''),
    isDefault: name.endsWith('*'),
    isOpen: kinds[0][2] === 'up',
    walltime: parseTime(kinds[0][1] ?? '') ?? null,
    nodeKinds: kinds.map(([, , , nodes = '', cores = '', memory = '', gres = '']) => {
      const gpus = [...gres.matchAll(/(?:^|,)gpu:(?:([^:,(]+):)?(\d+)(?=$|[,(])/g)];
      return {
        count: parseInt(nodes),
        cores: parseInt(cores),
        memory: parseInt(memory) * 1024 ** 2,
        gpus: sum(gpus.map(([, , amount]) => Number(amount))),
        gpuModel: gpus[0]?.[1] ?? null,
      };
    }),
  }));
}

function parseRow(line: string): QueueRow[] {
  const [id = '', submissionId = '', state = '', waitStatus = '', timeLeft = '', nodes = '', reason = '', ...script] =
    line.trimEnd().split('|').slice(0, -1);
  if (!/^\d+$/.test(submissionId) || script.length === 0) return [];
  const status = interpretSlurmState(state, reason);
  const raw = Number(waitStatus);
  const exitStatus =
    state === 'FAILED' && reason !== 'JobLaunchFailure' ? (raw & 0x7f ? 128 + (raw & 0x7f) : raw >> 8) : null;
  const row = {
    ...status,
    submissionId,
    exitStatus,
    walltimeLeft: state === 'RUNNING' ? parseTime(timeLeft) : undefined,
    nodes: expandHostlist(nodes),
    script: script.join('|'),
  };
  // Tasks cancelled before they started stay folded, even with --array.
  return expandHostlist(id.replace(/%\d+/, '')).map((taskId) => ({ ...row, id: taskId }));
}
