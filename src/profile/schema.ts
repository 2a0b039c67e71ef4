/**
 * The keys of a cluster in muster.yaml. Every scalar arrives as the text that was typed, so
 * `account: 007` keeps its zeros. A message is two lines: what is wrong, then the fix.
 */
import * as z from 'zod';
import { messageOf } from '../model/finding';
import { MAX_JOBS_PER_POOL, NAME_PATTERN, flagValue } from '../model/spec';
import { nearest, suggest } from '../model/suggest';
import { parseBytes, parseDuration, parseWords } from './values';

const text = z
  .string({ error: 'One value is needed here.\nPut it after the colon, in quotes if it holds : [ or {.' })
  .refine((value) => !/[\0\r]/.test(value), 'The value holds a NUL or a carriage return.\nRemove it.');

function reading<Input, Output>(read: (input: Input) => Output): (input: Input, context: z.RefinementCtx) => Output {
  return (input, context) => {
    try {
      return read(input);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
      return z.NEVER;
    }
  };
}

function scalar<Output>(read: (value: string) => Output): z.ZodType<Output> {
  return text.transform(reading((value: string) => read(value.trim())));
}

function matching(pattern: RegExp, fix: string): z.ZodType<string> {
  return scalar((value) => {
    if (!pattern.test(value)) throw new Error(`${JSON.stringify(value)} cannot be used here.\n${fix}`);
    return value;
  });
}

function choice<const Choice extends string>(...choices: Choice[]): z.ZodType<Choice> {
  return scalar((value) => {
    const chosen = choices.find((candidate) => candidate === value.toLowerCase());
    if (chosen === undefined) throw new Error(`"${value}" is not supported.\n${suggest(value, choices)}`);
    return chosen;
  }).meta({ suggestions: choices });
}

function integer(least: number, most: number): z.ZodType<number> {
  return scalar((value) => {
    if (/^\d+$/.test(value) && Number(value) >= least && Number(value) <= most) return Number(value);
    throw new Error(`"${value}" cannot be used here.\nWrite a whole number from ${least} to ${most}.`);
  });
}

function positive(read: (value: string) => number): (value: string) => number {
  return (value) => {
    const amount = read(value);
    if (amount > 0 && amount <= Number.MAX_SAFE_INTEGER) return amount;
    throw new Error(`"${value}" cannot be used here.\nWrite an amount above zero.`);
  };
}

/** A list, of which a single item needs no dash. */
function list<Item>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  const items = z.array(item, { error: 'A list is needed here.\nStart each item with a dash.' });
  return z.preprocess((value) => (typeof value === 'string' ? [value] : value), items);
}

function mapping<Value>(key: RegExp, fix: string, value: z.ZodType<Value>): z.ZodType<Record<string, Value>> {
  return z.record(z.string().regex(key), value, {
    error: (issue) => (issue.code === 'invalid_key' ? `This name cannot be used.\n${fix}` : NEEDS_KEYS),
  });
}

const NEEDS_KEYS = 'Keys and values are needed here.\nWrite each as `key: value` on an indented line.';

function section<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodObject<{ -readonly [Key in keyof Shape]: z.ZodOptional<Shape[Key]> }, z.core.$strict> {
  return z.strictObject(shape, { error: NEEDS_KEYS }).partial();
}

const flag = choice('true', 'false', 'yes', 'no')
  .transform((value) => value === 'true' || value === 'yes')
  .meta({ suggestions: ['true', 'false'] });
const size = scalar(positive(parseBytes));
const siteWord = matching(/^[\w.,:@+=/-]+$/, 'Use the name as the site spells it, without spaces or quotes.');
const words = z.preprocess(
  reading((value: unknown) => (typeof value === 'string' ? parseWords(value) : value)),
  list(text),
);
const directive = z.preprocess(
  (value) => (typeof value === 'string' ? value.replace(/^\s*#SBATCH\s+/, '') : value),
  matching(/^-[^\n]+$/, 'Write one option on one line, like --constraint=a100.'),
);

const MUSTER_SETS = {
  '--name': 'Rename the pool instead.',
  '--nworkers': 'Use the `processes` key instead.',
  '--scheduler-file': 'Remove it.',
};
const workerArgs = words.superRefine((args, context) => {
  for (const [reserved, fix] of Object.entries(MUSTER_SETS)) {
    if (flagValue(args, reserved) !== undefined)
      context.addIssue(`Muster could not track workers with ${reserved}.\n${fix}`);
  }
});

const directives = list(
  directive
    .refine(
      (line) => !/(^|\s)(--array\b|-a)/.test(line),
      'Muster makes the job array itself.\nUse the `jobs` key instead.',
    )
    .refine(
      (line) => !/(^|\s)(--chdir\b|-D)/.test(line),
      'Jobs must start in the run folder.\nPut a `cd` in `setup` instead.',
    ),
);

const inherited = {
  queue: siteWord.describe("The batch system's queue, which Slurm calls a partition."),
  account: siteWord.describe('The account or project that jobs are charged to.'),
  walltime: scalar(positive(parseDuration)).meta({
    description: 'How long each job may run, such as `2h` or `02:00:00`.',
    suggestions: ['30m', '1h', '4h'],
  }),
  directives: directives.describe(
    'Batch options to add, such as `--constraint=a100`. Each replaces a generated one for the same thing.',
  ),
  'skip-directives': list(directive).describe('Generated batch options to leave out, such as `--mem`.'),
  setup: list(text).describe('Bash lines that run on every node before Dask. The first that fails ends the job.'),
  python: matching(/^[^\n]+$/, 'Name one program, like python or /opt/env/bin/python.').describe(
    'The Python with Dask, looked up after `setup`.',
  ),
  env: mapping(/^[A-Za-z_]\w*$/, 'Use letters, digits and underscores.', text).describe(
    'Variables for Dask. `$VAR` expands on the node, and `$$` is a dollar sign.',
  ),
};

export const INHERITED_KEYS = Object.keys(inherited);

const pool = section({
  ...inherited,
  jobs: integer(0, MAX_JOBS_PER_POOL).describe('How many batch jobs. The default is 1.'),
  nodes: integer(1, 10_000).describe('Distinct nodes in each job. The default is 1.'),
  cores: integer(1, 4096).describe('Cores on each node.'),
  memory: size.describe('Memory on each node, shared by its workers. `GB` is decimal and `GiB` binary.'),
  gpus: integer(0, 128).describe('GPUs on each node. Each gets one single-threaded worker, with the resource `GPU=1`.'),
  processes: integer(1, 4096).describe('Workers on each node. The default follows from `gpus`, or else `cores`.'),
  threads: integer(1, 4096).describe('Threads in each worker.'),
  command: words
    .refine((command) => command.length > 0, 'The command is empty.\nName one, or remove the key.')
    .describe('Another worker program, or a dotted module name.'),
  cuda: flag.describe("Starts dask-cuda's worker in place of Dask's."),
  args: workerArgs.describe(
    'More worker arguments, as a list or a shell-quoted string. They override generated flags.',
  ),
  resources: mapping(/^[^\s,=]+$/, 'Leave out spaces, commas and equals signs.', scalar(positive(Number))).describe(
    'Dask resources of each worker, such as `{ SLOTS: 2 }`.',
  ),
  'local-directory': text.describe("Spill space, best on the node's own disk. `$VAR` expands on the node."),
  exclusive: flag.describe('Takes whole nodes.'),
});

const scheduler = section({
  ...inherited,
  placement: choice('job', 'login').describe(
    'Where the scheduler runs: in its own `job`, the default, or on the `login` node.',
  ),
  cores: integer(1, 4096).describe("Cores of the scheduler's job. The default is 1."),
  memory: size.describe("Memory of the scheduler's job. The default is 4 GiB."),
});

const network = section({
  interface: matching(/^[\w.:@-]+$/, 'Write auto, or the name of an interface such as ib0.').meta({
    description: "The workers' network interface. `auto` is the fastest on which every node reaches the scheduler.",
    suggestions: ['auto', 'ib0'],
  }),
  protocol: choice('tls', 'tcp').describe(
    '`tls`, the default, keeps other users out. With `tcp`, any user of the site can run code as you.',
  ),
});

export const NAME_RULE =
  'Use up to 64 letters, digits, underscores, dots and dashes, and start with a letter or digit.';

export const clusterSchema = section({
  ...inherited,
  backend: choice('local', 'slurm').describe(
    'What starts the workers: `slurm`, or `local` for processes on this machine.',
  ),
  host: matching(/^[^\s-]\S*$/, 'Write an alias from your SSH config, or user@host:port.').describe(
    'The login node: an SSH alias, or `user@host:port`. Left out, it is this machine.',
  ),
  'idle-timeout': scalar((value) => (/^(never|off|0)$/i.test(value) ? 0 : parseDuration(value))).meta({
    description: 'The cluster ends itself after this long without work. The default is `30m`.',
    suggestions: ['30m', '2h', 'never'],
  }),
  network: network.describe('How the processes reach each other.'),
  scheduler: scheduler.describe("The scheduler's own settings."),
  workers: mapping(NAME_PATTERN, NAME_RULE, pool).describe('Pools of workers, by name.'),
});

export type ClusterEntry = z.infer<typeof clusterSchema>;
export type PoolEntry = z.infer<typeof pool>;
export type InheritedEntry = Pick<ClusterEntry, keyof typeof inherited>;

/** Advice for an unknown `key` at `path` within a cluster: a near spelling, or the section it belongs in. */
export function adviseOnKey(path: readonly PropertyKey[], key: string): string {
  const sections = [
    { name: undefined, where: "directly under the cluster's name", keys: Object.keys(clusterSchema.shape) },
    { name: 'workers', where: 'in a pool under `workers`', keys: Object.keys(pool.shape) },
    { name: 'network', where: 'under `network`', keys: Object.keys(network.shape) },
    { name: 'scheduler', where: 'under `scheduler`', keys: Object.keys(scheduler.shape) },
  ];
  const keys = sections.find(({ name }) => name === path[0])?.keys ?? [];
  const home = sections.find((candidate) => candidate.keys.includes(key));
  if (home) return `It belongs ${home.where}.`;
  const elsewhere = nearest(key, keys) ? undefined : sections.find((candidate) => nearest(key, candidate.keys));
  return elsewhere ? `${suggest(key, elsewhere.keys)} It belongs ${elsewhere.where}.` : suggest(key, keys);
}
