/** Keeps secrets out of a support report. A profile's variables are hidden unless their names show them to be harmless. */
import type { ClusterSpec, JobSpec } from '../model/spec';

export const HIDDEN = '[hidden]';

const SECRET_NAME = /token|secret|passw(or)?d|passphrase|pwd|credential|auth|key|signature|cookie/i;
const HARMLESS_NAME =
  /(PATH|DIR|HOME|ROOT|PREFIX|THREADS|DEVICES)$|^(UCX|NCCL|CUDA|OMP|MKL|DASK|LC|MALLOC)\w*$|^(LANG|TZ)$/;
const ASSIGNMENT = /(?<=^|[\s;&|(])([A-Za-z_]\w*)=("[^"]*"|'[^']*'|[^\s;&|]+)/g;
/** A shorter value, such as `1`, would be found all over the logs. */
const SHORTEST_TRACED = 5;

const NAME = `[\\w-]{0,40}(?:${SECRET_NAME.source})[\\w-]{0,40}`;
const VALUE = `(?:"[^"\\n]*"|'[^'\\n]*'|[^\\s'",]+)`;
/** Each keeps its first group. */
const SHAPES: readonly RegExp[] = [
  /()-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(?:-----END [A-Z ]*KEY-----|$)/g,
  /(:\/\/)[^\s/@]{1,500}(?=@)/g,
  /\b(Bearer |Basic )[\w.~+/=-]{8,}/g,
  new RegExp(`(\\b(?!Key(?:Error|board))${NAME}["']? ?[=:] ?)${VALUE}`, 'gi'),
  new RegExp(`(--${NAME}['"]? )(?!-)${VALUE}`, 'gi'),
  /()\b(?:[\da-f]{64}|dapi[\da-f]{32}|A[KS]IA[A-Z\d]{16}|(?:gh[pousr]|hf|github_pat)_\w{20,}|(?:sk|glpat|xox.)-[\w-]{20,}|eyJ[\w-]{10,}\.[\w.-]{10,})/g,
];

export interface Redaction {
  /** The spec without its secret values. Render scripts from this, since quoting would disguise them. */
  readonly spec: ClusterSpec;
  readonly hide: (text: string) => string;
}

export function redactionFor(spec: ClusterSpec): Redaction {
  const secrets = new Set<string>();
  const conceal = (name: string, value: string): string => {
    if (HARMLESS_NAME.test(name) && !SECRET_NAME.test(name)) return hideShapes(value);
    for (const line of value.replace(/^(["'])(.*)\1$/s, '$2').split('\n')) secrets.add(line);
    return HIDDEN;
  };
  const concealJob = <Job extends JobSpec>(job: Job): Job => ({
    ...job,
    env: Object.fromEntries(Object.entries(job.env).map(([name, value]) => [name, conceal(name, value)])),
    setup: job.setup.map((line) =>
      hideShapes(line.replace(ASSIGNMENT, (_, name: string, value: string) => `${name}=${conceal(name, value)}`)),
    ),
  });
  const concealArgument = (arg: string, at: number, args: readonly string[]): string => {
    const [, flag, value] = /^(-[^=]+)=(.*)/s.exec(arg) ?? [arg, args[at - 1]?.match(/^-[^=]+$/)?.[0], arg];
    const isSecret = flag !== undefined && value !== undefined && !value.startsWith('--') && SECRET_NAME.test(flag);
    return isSecret ? arg.slice(0, arg.length - value.length) + conceal(flag, value) : hideShapes(arg);
  };
  const pools = spec.pools.map((pool) => ({ ...concealJob(pool), args: pool.args.map(concealArgument) }));
  const concealed = { ...spec, scheduler: concealJob(spec.scheduler), pools };
  const traced = [...secrets].filter(({ length }) => length >= SHORTEST_TRACED).sort((a, b) => b.length - a.length);
  return {
    spec: concealed,
    hide: (text) => hideShapes(traced.reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text)),
  };
}

function hideShapes(text: string): string {
  return SHAPES.reduce((rest, shape) => rest.replace(shape, `$1${HIDDEN}`), text);
}
