/** What each backend cannot take, of the keys that are for batch systems. */
import { BATCH_SYSTEMS, type BatchSystem, isBatchSystem } from '../model/batchSystems';
import { Conflict } from './conflict';
import type { ClusterEntry, InheritedEntry } from './schema';

type Rule = readonly [pattern: RegExp, complaint: string];

const ARRAY = 'Muster makes the job array itself.\nUse the `jobs` key instead.';
const FOLDER = 'Jobs must start in the run folder.\nPut a `cd` in `setup` instead.';
const OTHER_SERVER =
  'Muster follows jobs only on the default PBS server.\nLeave out the @ and what follows, and set `host` to a login node of that server.';
const OPTION: Rule = [/^[^-]/, 'This is not an option.\nWrite one option on one line, starting with a dash.'];

const REFUSED: Readonly<Record<BatchSystem, readonly Rule[]>> = {
  slurm: [OPTION, [/(^|\s)(--array\b|-a)/, ARRAY], [/(^|\s)(--chdir\b|-D)/, FOLDER]],
  pbs: [OPTION, [/(^|\s)-J/, ARRAY], [/(^|\s)-q\s*\S*@/, OTHER_SERVER]],
  sge: [
    OPTION,
    [/(^|\s)-t\s/, ARRAY],
    [/(^|\s)-wd\s/, FOLDER],
    [/(^|\s)-N\s/, 'Muster finds its jobs by their names.\nRemove it.'],
  ],
  lsf: [
    OPTION,
    [/(^|\s)-J\s/, 'LSF names and numbers an array with this option, so Muster sets it.\nRemove it.'],
    [/(^|\s)-cwd\s/, FOLDER],
  ],
  htcondor: [
    [/^(?!\+?[\w.]+\s*=)|\\$/, 'This is not a submit command.\nWrite one on one line, like request_disk = 2GB.'],
    [/^(executable|arguments)\s*=/i, 'Muster starts the workers itself.\nUse `command` or `args` instead.'],
    [/^initial_?dir\s*=/i, FOLDER],
    [/^queue\s*=/i, ARRAY],
    [/^should_?transfer_?files\s*=\s*(?!\s|no$)/i, 'Jobs must share a file system with the login node.\nRemove it.'],
  ],
};

export function checkBatchKeys(entry: ClusterEntry): void {
  const { backend, scheduler = {}, workers = {} } = entry;
  if (!isBatchSystem(backend)) {
    const key = (['run-folder', 'poll-interval'] as const).find((candidate) => candidate in entry);
    if (key && backend !== 'local') throw new Conflict([key], 'This key is for batch systems.\nRemove it.');
    return;
  }
  const pools = Object.entries(workers);
  const sections: [string[], InheritedEntry][] = [
    [[], entry],
    [['scheduler'], scheduler],
    ...pools.map(([name, pool]): [string[], InheritedEntry] => [['workers', name], pool]),
  ];
  for (const [path, { directives = [], queue }] of sections) {
    for (const [index, directive] of directives.entries()) {
      const complaint = REFUSED[backend].find(([pattern]) => pattern.test(directive))?.[1];
      if (complaint) throw new Conflict([...path, 'directives', index], complaint);
    }
    if (backend === 'pbs' && queue?.includes('@')) throw new Conflict([...path, 'queue'], OTHER_SERVER);
    if (backend === 'htcondor' && queue !== undefined)
      throw new Conflict(
        [...path, 'queue'],
        'HTCondor has no queues.\nChoose machines with a `requirements = ...` directive.',
      );
  }
  for (const [name, { nodes = 1, exclusive, directives = entry.directives ?? [] }] of pools) {
    const conflict = (key: string, message: string): Conflict => new Conflict(['workers', name, key], message);
    const several = `${BATCH_SYSTEMS[backend]} gives a job several nodes only`;
    if (backend === 'htcondor' && nodes > 1)
      throw conflict(
        'nodes',
        `${several} in its parallel universe, which Muster does not use.\nWrite \`jobs: ${nodes}\` instead.`,
      );
    if (backend === 'htcondor' && exclusive)
      throw conflict(
        'exclusive',
        "HTCondor has no standard way to ask for a whole machine.\nUse your site's directive for it.",
      );
    if (backend === 'sge' && nodes > 1 && !directives.some((directive) => /(^|\s)-pe\s/.test(directive)))
      throw conflict(
        'nodes',
        `${several} through a parallel environment, which each site names.\nAdd the directive \`-pe NAME SLOTS\` for one that spreads the slots, or write \`jobs: ${nodes}\`.`,
      );
  }
}
